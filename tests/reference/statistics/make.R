# Simulates a small study and stores it with R's tests. From this folder: Rscript make.R
suppressMessages(library(jsonlite))
set.seed(1)

group <- rep(c("a", "b", "c"), c(25, 14, 9))
ability <- rnorm(length(group), c(a = 0, b = 1, c = 0.3)[group], c(a = 0.6, b = 1, c = 0.4)[group])
difficulty <- round(c(rnorm(16, -0.9), rnorm(14, -0.2)), 3)
form <- rep(c("one", "two"), c(16, 14))
answers <- 1 * (runif(length(group) * length(form)) < plogis(outer(ability, difficulty, "-")))
other_test <- round(60 + 8 * (ability + rnorm(length(group))))
other_test[c(3, 30)] <- NA

# Warm's estimate under Rasch, which depends on the total alone.
wle <- sapply(rowSums(answers), function(total) {
  uniroot(function(theta) {
    p <- plogis(theta - difficulty)
    total - sum(p) + sum(p * (1 - p) * (1 - 2 * p)) / (2 * sum(p * (1 - p)))
  }, c(-10, 10), tol = 1e-13)$root
})

parts <- function(test) {
  list(statistic = test$statistic, df = test$parameter, p = test$p.value, interval = c(test$conf.int))
}
hedges <- function(x, y) {
  df <- length(x) + length(y) - 2
  pooled <- sqrt(((length(x) - 1) * var(x) + (length(y) - 1) * var(y)) / df)
  (mean(x) - mean(y)) / pooled * gamma(df / 2) / (sqrt(df / 2) * gamma((df - 1) / 2))
}
by_group <- split(wle, group)
pairs <- lapply(combn(names(by_group), 2, simplify = FALSE), function(two) {
  x <- by_group[[two[1]]]
  y <- by_group[[two[2]]]
  list(welch = parts(t.test(x, y)), rank_sum = parts(wilcox.test(x, y, exact = FALSE)), g = hedges(x, y))
})
one <- answers[, form == "one"]
two <- answers[, form == "two"]
gains <- rowSums(one) - rowSums(two) - 4
p <- c(0.04, 0.001, NA, 0.5, 0.04, 0.012, 0.9)

write_json(list(
  made_by = R.version.string,
  group = group, difficulty = difficulty, form = form, answers = answers, other_test = other_test,
  wle = wle,
  pairs = pairs,
  welch_anova = parts(oneway.test(wle ~ group)),
  kruskal_wallis = parts(kruskal.test(wle, factor(group))),
  # Crawford and Howell's test is the pooled t test with a group of one.
  single_case = parts(t.test(by_group$b[1], by_group$a, var.equal = TRUE)),
  paired_forms = parts(t.test(rowMeans(one), rowMeans(two), paired = TRUE)),
  item_accuracy = parts(t.test(colMeans(one), colMeans(two))),
  pearson = c(parts(cor.test(wle, other_test)), r = cor(wle, other_test, use = "complete.obs")),
  spearman = cor(wle, other_test, use = "complete.obs", method = "spearman"),
  gains = gains,
  signed_rank = parts(wilcox.test(gains, exact = FALSE)),
  p = p, holm = p.adjust(p, "holm"), benjamini_hochberg = p.adjust(p, "BH")
), "r.json", digits = NA, na = "null", null = "null", auto_unbox = TRUE)
