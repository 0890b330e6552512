# Usage: Rscript gibbs.R rows.csv components sweeps out.csv
# Prints the processor seconds that bayesm's sampler takes, and writes each sweep's log density at 32 rows.
args <- commandArgs(trailingOnly = TRUE)
y <- as.matrix(read.csv(args[1], header = FALSE))
sweeps <- as.integer(args[3])
set.seed(0)
invisible(loadNamespace("bayesm"))
invisible(capture.output(times <- system.time(
  fit <- bayesm::rnmixGibbs(
    Data = list(y = y),
    Prior = list(ncomp = as.integer(args[2])),
    Mcmc = list(R = sweeps, keep = 1, nprint = 0)
  )$nmix
)))
probes <- t(y[1:32, ])
log_density <- function(sweep) {
  densities <- sapply(fit$compdraw[[sweep]], function(component) {
    z <- crossprod(component$rooti, probes - as.vector(component$mu))
    prod(diag(component$rooti)) * exp(-colSums(z^2) / 2)
  })
  log(densities %*% fit$probdraw[sweep, ])
}
write.table(sapply(seq_len(sweeps), log_density), args[4], row.names = FALSE, col.names = FALSE)
cat(times[["user.self"]] + times[["sys.self"]])
