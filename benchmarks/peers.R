# Times one call of TAM or mirt for irt_peers.py. Arguments: task, model, folder, people, items.
words <- commandArgs(TRUE)
task <- words[1]; model <- words[2]; folder <- words[3]
n <- as.integer(words[4]); items <- as.integer(words[5])
x <- matrix(readBin(file.path(folder, "answers"), "integer", n * items, size = 1), n, byrow = TRUE)
x[x < 0] <- NA
colnames(x) <- paste0("i", seq_len(items))
suppressMessages(library(if (task == "mirt") "mirt" else "TAM", character.only = TRUE))

call <- switch(task,
  mirt = function() mirt(x, 1, c(rasch = "Rasch", "2pl" = "2PL", "3pl" = "3PL")[[model]], verbose = FALSE),
  tam = function() {
    if (model == "rasch") tam.mml(x, verbose = FALSE) else tam.mml.2pl(x, verbose = FALSE)
  },
  wle = {
    given <- matrix(readBin(file.path(folder, "extra"), "double", 2 * items), items)
    slopes <- array(0, c(items, 2, 1))
    slopes[, 2, 1] <- given[, 1]
    bank <- list(resp = x, AXsi = cbind(0, -given[, 1] * given[, 2]), B = slopes)
    function() tam.mml.wle2(bank, progress = FALSE)
  }
)
times <- c()
while (length(times) < 6 && sum(times) < 2) times <- c(times, system.time(fit <- call())[["elapsed"]])

if (task == "wle") {
  out <- list(ability = fit$theta)
} else if (task == "tam") {
  a <- fit$B[, 2, 1] * sqrt(fit$variance[1, 1])
  out <- list(a = a, b = fit$xsi$xsi / a, c = 0)
} else {
  found <- coef(fit, simplify = TRUE)
  a <- found$items[, "a1"] * sqrt(found$cov[1, 1])
  out <- list(a = a, b = -found$items[, "d"] / a, c = found$items[, "g"])
}
out$seconds <- min(times)
jsonlite::write_json(lapply(out, unname), file.path(folder, "out.json"), auto_unbox = TRUE, digits = 8)
