# Usage: Rscript additive.R rows.csv grid.csv out.csv
# Fits gamlss to height and weight for each sex, and mgcv to height. Prints gamlss's processor
# seconds, and writes both packages' centiles of height at the grid's rows.
args <- commandArgs(trailingOnly = TRUE)
suppressMessages({ library(gamlss); library(mgcv) })
rows <- read.csv(args[1])
grid <- read.csv(args[2])
levels <- c(0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
out <- matrix(NA, nrow(grid), 2 * length(levels))
seconds <- 0
for (sex in 0:1) {
  own <- rows[rows$male == sex, ]
  new <- grid[grid$male == sex, "age", drop = FALSE]
  # Cole and Green's LMS model, as growth references use it.
  times <- system.time(for (response in c("weight", "height")) {
    own$y <- own[[response]]
    fit <- gamlss(y ~ pb(age), ~ pb(age), ~ pb(age), family = BCCG, data = own, n.cyc = 100, trace = FALSE)
  })
  seconds <- seconds + times[["user.self"]] + times[["sys.self"]]
  invisible(capture.output(at <- predictAll(fit, newdata = new, data = own)))
  normal <- predict(gam(list(height ~ s(age, k = 20), ~ s(age)), family = gaulss, data = own), new, type = "response")
  out[grid$male == sex, ] <- cbind(
    sapply(levels, qBCCG, at$mu, at$sigma, at$nu),
    sapply(levels, qnorm, normal[, 1], 1 / normal[, 2])
  )
}
write.table(out, args[3], row.names = FALSE, col.names = FALSE)
cat(seconds)
