# Simulates ratings and stores them with pROC's results. From this folder: Rscript make.R
suppressMessages({
  library(pROC)
  library(jsonlite)
})
set.seed(1)

simulate <- function(n_people, n_same, n_different, record, blank = 0) {
  same <- sample(rep(1:0, c(n_same, n_different)))
  shared <- rnorm(length(same), sd = 0.5)
  evidence <- function(skill) skill * (same - 0.5) + shared + rnorm(length(same))
  ratings <- t(sapply(runif(n_people, 0, 4), function(skill) record(evidence(skill))))
  ratings[runif(length(ratings)) < blank] <- NA
  machine <- round(evidence(2), 4)

  curve <- function(scores) roc(same, scores, levels = 0:1, direction = "<", quiet = TRUE)
  results <- apply(ratings, 1, function(own) {
    person <- curve(own)
    partner <- curve(ifelse(is.na(own), NA, machine))
    # pROC warns that its variance is 0 at an AUC of 1.
    suppressWarnings(c(
      auc = as.numeric(auc(person)),
      se = sqrt(var(person, method = "delong")),
      machine_auc = as.numeric(auc(partner)),
      covariance = cov(person, partner, method = "delong")
    ))
  })
  c(list(same = same, ratings = ratings, machine = machine), as.list(as.data.frame(t(results))))
}

points <- function(top) function(x) pmin(pmax(round(1.2 * x), -top), top)
cases <- list(
  seven_points = simulate(12, 12, 8, points(3)),
  five_points = simulate(8, 42, 42, points(2)),
  yes_or_no = simulate(6, 20, 20, function(x) as.numeric(x > 0)),
  probabilities = simulate(6, 15, 45, function(x) round(plogis(x), 1)),
  continuous = simulate(6, 30, 30, function(x) round(x, 6)),
  with_blanks = simulate(8, 30, 30, points(2), blank = 0.3)
)
made_by <- paste("pROC", packageVersion("pROC"))
write_json(list(made_by = made_by, cases = cases), "proc.json", digits = NA, na = "null", auto_unbox = TRUE)
