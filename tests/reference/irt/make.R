# Simulates answers and stores what R's mirt finds in them. Run from this folder: Rscript make.R
suppressMessages({library(mirt); library(jsonlite)})
set.seed(20)

simulate <- function(n, a, b, c = 0, mean = 0, sd = 1) {
  theta <- rnorm(n, mean, sd)
  p <- c + (1 - c) * plogis(sweep(outer(theta, b, "-"), 2, a, "*"))
  x <- (matrix(runif(length(p)), n) < p) * 1
  colnames(x) <- sprintf("i%02d", seq_along(b))
  x
}
fit <- function(x, model, type, ...) {
  mirt(x, model, type, SE = TRUE, quadpts = 161, TOL = 1e-7, verbose = FALSE,
       technical = list(NCYCLES = 20000, theta_lim = c(-8, 8)), ...)
}
# One string a person: 1 right, 0 wrong, a dot unanswered.
rows <- function(x) apply(ifelse(is.na(x), ".", x), 1, paste, collapse = "")

describe <- function(x, fitted) {
  items <- coef(fitted, IRTpars = TRUE, printSE = TRUE)[colnames(x)]
  part <- function(row, column) unname(sapply(items, function(item) {
    if (nrow(item) < row) NA else item[row, column]
  }))
  group <- coef(fitted, simplify = TRUE)
  first <- x[1:40, ]
  scores <- lapply(c(wle = "WLE", eap = "EAP", map = "MAP", ml = "ML"), function(method) {
    found <- fscores(fitted, method = method, response.pattern = first, quadpts = 161,
                     theta_lim = c(-8, 8))
    list(ability = unname(found[, 1]), se = unname(found[, 2]))
  })
  out <- list(
    answers = rows(x), log_likelihood = extract.mirt(fitted, "logLik"),
    n_parameters = extract.mirt(fitted, "nest"),
    aic = extract.mirt(fitted, "AIC"), bic = extract.mirt(fitted, "BIC"),
    mean = unname(group$means), sd = sqrt(group$cov[1, 1]),
    discrimination = part(1, "a"), difficulty = part(1, "b"), guessing = part(1, "g"),
    discrimination_se = part(2, "a"), difficulty_se = part(2, "b"), guessing_se = part(2, "g"),
    scores = scores
  )
  if (!anyNA(x)) {
    m2 <- M2(fitted, calcNull = FALSE, quadpts = 161, theta_lim = c(-8, 8))
    out$m2 <- list(statistic = m2$M2, df = m2$df, rmsea = m2$RMSEA, srmsr = m2$SRMSR)
    theta <- fscores(fitted, method = "EAP", quadpts = 161, theta_lim = c(-8, 8))
    by_item <- itemfit(fitted, fit_stats = "infit", Theta = theta)
    by_person <- personfit(fitted, Theta = theta)[1:40, ]
    out$misfit <- list(item_infit = by_item$infit, item_outfit = by_item$outfit,
                       person_infit = by_person$infit, person_outfit = by_person$outfit,
                       person_lz = by_person$Zh)
    classical <- itemstats(x)
    out$alpha <- classical$overall$alpha
    out$item_rest <- classical$itemstats$total.r_if_rm
  }
  out
}

b <- seq(-2, 1.5, length.out = 16)
a <- exp(rnorm(16, 0.1, 0.3))
cases <- list()

x <- simulate(400, rep(1, 16), b, sd = 0.8)
cases$rasch <- describe(x, fit(x, 1, "Rasch"))
focal <- seq_len(400) %% 3 == 0
strata <- pmin(pmax(rowSums(x), 5), 13)
cases$rasch$dif <- lapply(1:16, function(item) {
  test <- mantelhaen.test(factor(focal), factor(1 - x[, item]), strata)
  list(logits = log(unname(test$estimate)), chi_square = unname(test$statistic),
       se = diff(log(test$conf.int)) / (2 * qnorm(0.975)))
})

x[runif(length(x)) < 0.25] <- NA
cases$rasch_gaps <- describe(x, fit(x, 1, "Rasch"))

x <- simulate(600, a, b)
cases$two_pl <- describe(x, fit(x, 1, "2PL"))
x[runif(length(x)) < 0.25] <- NA
cases$two_pl_gaps <- describe(x, fit(x, 1, "2PL"))

x <- simulate(800, a + 0.3, b + 0.5, 1 / 3)
priors <- sprintf("F = 1-16
  PRIOR = (1-16, a1, norm, 1, 0.75), (1-16, g, norm, %f, 0.7)", qlogis(1 / 3))
cases$three_pl <- describe(x, fit(x, mirt.model(priors), "3PL"))

x <- simulate(800, rep(1, 16), b + 0.5, 1 / 3, sd = 1.3)
cases$fixed_floor <- describe(x, fit(x, 1, "Rasch", guess = 1 / 3))

# An abler group answers six anchors, which keep their true difficulties, and ten new items.
x <- simulate(400, rep(1, 16), b, mean = 0.7, sd = 0.8)
anchors <- c(2, 5, 8, 11, 14, 16)
values <- mirt(x, 1, "Rasch", pars = "values")
held <- values$name == "d" & values$item %in% colnames(x)[anchors]
values$value[held] <- -b[anchors]
values$est[held] <- FALSE
values$est[values$name == "MEAN_1"] <- TRUE
cases$anchored <- describe(x, fit(x, 1, "Rasch", pars = values))
cases$anchored$anchors <- colnames(x)[anchors]

cases$made_with <- paste("mirt", packageVersion("mirt"))
write_json(cases, "mirt.json", auto_unbox = TRUE, digits = 7, na = "null")
