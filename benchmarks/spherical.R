# Times quantreg's preprocessed Frisch-Newton fit of |y|^2 on y. Arguments: file, rows, level.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[2])
level <- as.numeric(arguments[3])
Y <- matrix(readBin(arguments[1], "double", 2 * n), n, byrow = TRUE)
X <- cbind(1, Y)
squares <- rowSums(Y^2)
fit <- function() suppressWarnings(rq.fit.pfn(X, squares, tau = level))
residuals <- squares - X %*% fit()$coefficients
seconds <- median(replicate(7, system.time(fit())[["elapsed"]]))
cat(seconds, format(mean(residuals * (level - (residuals < 0))), digits = 15))
