# Times one fit of skill and leaning for ratings.py. Arguments: package, model, folder, people, items.
words <- commandArgs(TRUE)
task <- words[1]; folder <- words[3]
n <- as.integer(words[4]); items <- as.integer(words[5])
x <- matrix(readBin(file.path(folder, "answers"), "integer", n * items, size = 1), n, byrow = TRUE)
colnames(x) <- paste0("i", seq_len(items))
half <- rep(c(0.5, -0.5), length.out = items)
suppressMessages(library(task, character.only = TRUE))

if (task == "TAM") {
  call <- function() tam.mml(x, irtmodel = "RSM", Q = cbind(half, 1), verbose = FALSE)
  ability <- function(fit) fit$person$EAP.Dim1
} else if (task == "mirt") {
  model <- mirt.model(sprintf("skill = 1-%d\nleaning = 1-%d", items, items))
  start <- mirt(x, model, "graded", pars = "values")
  start[start$name == "a1", "value"] <- half
  start[start$name == "a2", "value"] <- 1
  start[start$name %in% c("a1", "a2"), "est"] <- FALSE
  start[start$name %in% c("COV_11", "COV_22"), "est"] <- TRUE
  call <- function() mirt(x, model, "graded", pars = start, verbose = FALSE)
  ability <- function(fit) fscores(fit)[, 1]
} else {
  long <- data.frame(y = ordered(c(x)), person = factor(c(row(x))), item = factor(c(col(x))))
  long <- transform(long, half = half[c(col(x))], rater = person)
  formula <- y ~ half + (1 | person) + (0 + half | rater) + (1 | item)
  call <- function() clmm(formula, long, link = "probit", Hess = FALSE)
  ability <- function(fit) ranef(fit)$rater[, 1]
}
times <- c()
while (length(times) < 6 && sum(times) < 2) times <- c(times, system.time(fit <- call())[["elapsed"]])
out <- list(seconds = min(times), ability = unname(ability(fit)))
jsonlite::write_json(out, file.path(folder, "out.json"), auto_unbox = TRUE, digits = 8)
