# Writes clmm.json: simulated ratings, and the plain model as ordinal::clmm fits it.
library(ordinal)
set.seed(1)
cases <- lapply(list(c(-1.1, -0.4, 0.5, 1.3), c(-0.4, 0.6)), function(cuts) {
  n <- 80; m <- 30
  d <- expand.grid(item = 1:m, person = 1:n)
  d$half <- ifelse(d$item %% 2 == 1, 0.5, -0.5)
  evidence <- d$half * rnorm(n, 1.8, 0.7)[d$person] + rnorm(n, 0, 0.4)[d$person] +
    rnorm(m, 0, 0.5)[d$item] + rnorm(n * m)
  d$y <- ifelse(runif(n * m) < 0.15, -1, findInterval(evidence, cuts))
  given <- transform(d[d$y >= 0, ], y = ordered(y), item = factor(item), person = factor(person))
  # A second name for the person keeps skill and leaning uncorrelated.
  given$rater <- given$person
  fit <- clmm(y ~ half + (1 | person) + (0 + half | rater) + (1 | item), given, link = "probit")
  effects <- ranef(fit); sds <- sapply(VarCorr(fit), function(v) sqrt(v[1]))
  list(
    ratings = apply(matrix(d$y + 1, n, byrow = TRUE), 1, paste, collapse = ""),
    thresholds = unname(fit$alpha), d_prime = unname(fit$beta), sds = as.list(sds),
    ability = effects$rater[, 1], leaning = effects$person[, 1], items = effects$item[, 1],
    log_likelihood = as.numeric(logLik(fit))
  )
})
out <- list(ordinal = as.character(packageVersion("ordinal")), cases = cases)
jsonlite::write_json(out, "clmm.json", auto_unbox = TRUE, digits = 5)
