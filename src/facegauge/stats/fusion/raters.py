"""A hierarchical model of raters: how well each separates the two kinds, and whose errors agree.

    evidence[p, i] = centre[p] + separation[p] (same[i] − ½) + loadings[p] · factors[i] + noise

This is the equal-variance model of signal detection (Green and Swets 1966), with item factors for
the errors that people share. As a regression, for person p and item i:

    evidence[p, i] ~ N(x[i] · β[p], σ²[p])
    x[i] = (1, same[i] − ½, factors[i])              factors[i] ~ N(0, I)
    β[p] = (centre[p], separation[p], loadings[p])   β[p] ~ N(μ, Ω)

The population (μ, Ω) is estimated with the people. So a short record is pulled towards the group,
and someone who follows the group's reading of single items is credited with the skill that usually
goes with that.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from facegauge.stats.arrays import Bools, Floats, Ints, row_blocks
from facegauge.stats.fusion import NOBODY
from facegauge.stats.fusion.rule import towards_half
from facegauge.stats.observations import Observations
from facegauge.stats.roc import is_mostly_gaps
from facegauge.stats.threads import in_threads, one_blas_thread

#: The part of x, and of β, that goes with the truth; and the part that goes with the factors.
_KNOWN, _LATENT = slice(0, 2), slice(2, None)

# The constants below are judgments.

_N_FACTORS = 2
_EM_CYCLES = 12
#: The group's noise variance counts for this many of each person's items.
_NOISE_PRIOR_ITEMS = 30
_LEAST_NOISE = 1e-3
#: One imaginary person's squared distance from μ. It keeps Ω from collapsing in a tiny group.
_POPULATION_PRIOR = np.diag([0.1, 0.1, *[0.01] * _N_FACTORS])
#: Keeps the starting regressions solvable for someone with very few ratings.
_RIDGE = 0.1


@dataclass(frozen=True, eq=False)
class RaterModel:
    #: For each person, the point midway between their mean evidence on the two kinds of item.
    centre: Floats
    #: For each person, the distance between those two means.
    separation: Floats
    #: People × factors. Two people's errors have the covariance `loadings[a] @ loadings[b]`.
    loadings: Floats
    #: Items × factors.
    factors: Floats
    #: For each person, the variance σ² of the errors that they share with nobody.
    noise: Floats

    @property
    def variance(self) -> Floats:
        """The variance of each person's evidence on items of one kind."""
        return np.asarray(self.noise + (self.loadings**2).sum(axis=1))

    @property
    def skill(self) -> Floats:
        """Each person's separation of the two kinds, in SDs of their evidence on one kind."""
        return np.asarray(self.separation / np.sqrt(self.variance))

    @property
    def weights(self) -> Floats:
        """Each person's weight: separation / variance, the slope of their log likelihood ratio.

        It is never negative, so no rating is inverted. In a small group it is drawn towards the
        mean, by way of the share that the person would have beside an average partner.
        """
        slopes = np.maximum(self.separation, 0) / self.variance
        mean_slope = slopes.mean() or 1.0
        share = towards_half(slopes / (slopes + mean_slope), len(slopes))
        return np.asarray(mean_slope * share / (1 - share))

    def predict(self, weights: Floats, teams: Ints, joiners: Ints) -> Floats:
        """Teams × joiners: the AUC that each team is expected to reach if that person joins it.

        With weights w and error covariance C, a team's AUC is Φ(w · separation / √(2 wᵀCw))
        (Su and Liu 1993). `weights` has one for each person. A joiner may be NOBODY.
        """
        member_weight = np.where(teams == NOBODY, 0.0, weights[teams])  # teams × places
        team_separation = (member_weight * self.separation[teams]).sum(axis=1)
        team_loadings = (member_weight[:, :, None] * self.loadings[teams]).sum(axis=1)
        team_noise = (member_weight**2 * self.noise[teams]).sum(axis=1)
        team_variance = team_noise + (team_loadings**2).sum(axis=1)

        joiner_weight = np.where(joiners == NOBODY, 0.0, weights[joiners])
        joiner_separation = joiner_weight * self.separation[joiners]
        joiner_loadings = joiner_weight[:, None] * self.loadings[joiners]
        joiner_variance = joiner_weight**2 * self.variance[joiners]

        aucs = np.empty((len(teams), len(joiners)))

        def fill(rows: slice) -> None:
            variance = team_variance[rows, None] + joiner_variance
            variance += 2 * team_loadings[rows] @ joiner_loadings.T
            separation = team_separation[rows, None] + joiner_separation
            # The tiny addition gives a team without any weight an AUC of ½.
            aucs[rows] = ndtr(separation / np.sqrt(2 * variance + 1e-300))

        list(in_threads(fill, row_blocks(len(teams), len(joiners))))
        return aucs


@one_blas_thread()
def fit_raters(evidence: Observations | Floats, same: Bools) -> RaterModel:
    """Fit the model by variational EM (Beal 2003), with independent normal posteriors for β and x.

    `evidence` is people × items, with an SD near 1 overall; NaN is not answered. Every sum below
    runs over the answered cells.
    """
    if isinstance(evidence, np.ndarray):
        whole = Observations.from_array(evidence)
        evidence = whole.listed() if is_mostly_gaps(evidence) else whole
    is_rated, n_rated = evidence.indicator, evidence.n_by_person
    y = evidence.matrix(np.nan_to_num(evidence.values))
    yy = (y**2).sum(axis=1)

    # Posterior means and covariances: x is items × 4 and x_cov is items × 4 × 4, of which only the
    # factors' block is not 0; beta is people × 4 and beta_cov is people × 4 × 4.
    x, beta, explained = _starting_values(y, is_rated, same)
    x_cov = np.zeros((len(same), x.shape[1], x.shape[1]))
    noise = _shrunk_variance(yy - explained, n_rated)
    population_mean, population_cov = _population(beta, 0.0)
    for _ in range(_EM_CYCLES):
        # People, given the items:
        # cov = (Σᵢ E[x xᵀ] / σ² + Ω⁻¹)⁻¹,  mean = cov (Σᵢ x y / σ² + Ω⁻¹μ).
        xx = _sum_matrices(is_rated, _outer(x) + x_cov)
        xy = y @ x
        precision = np.linalg.inv(population_cov)
        beta_cov = np.linalg.inv(xx / noise[:, None, None] + precision)
        beta = _multiply(beta_cov, xy / noise[:, None] + precision @ population_mean)
        population_mean, population_cov = _population(beta, beta_cov.sum(axis=0))

        # Noise, from the expected sum of squares  Σᵢ y² − 2 β · Σᵢ x y + trace(E[β βᵀ] Σᵢ E[x xᵀ]).
        beta_moments = _outer(beta) + beta_cov
        squares = yy - 2 * (beta * xy).sum(axis=1) + (beta_moments * xx).sum(axis=(1, 2))
        noise = _shrunk_variance(squares, n_rated)

        # Items, given the people. With B = Σₚ E[β βᵀ] / σ², in its known (k) and latent (l) blocks:
        # cov = (I + Bₗₗ)⁻¹,  mean = cov (Σₚ loadings y / σ² − Bₗₖ xₖ).
        b = _sum_matrices(is_rated.T, beta_moments / noise[:, None, None])
        x_cov[:, _LATENT, _LATENT] = np.linalg.inv(np.eye(_N_FACTORS) + b[:, _LATENT, _LATENT])
        from_ratings = y.T @ (beta[:, _LATENT] / noise[:, None])
        from_truth = _multiply(b[:, _LATENT, _KNOWN], x[:, _KNOWN])
        x[:, _LATENT] = _multiply(x_cov[:, _LATENT, _LATENT], from_ratings - from_truth)

    # Give the factors a mean of 0 and a covariance of I over these items, without changing the fit.
    factor_mean = x[:, _LATENT].mean(axis=0)
    factors = x[:, _LATENT] - factor_mean
    factor_cov = factors.T @ factors / len(same) + x_cov[:, _LATENT, _LATENT].mean(axis=0)
    root = np.linalg.cholesky(factor_cov)
    return RaterModel(
        centre=beta[:, 0] + beta[:, _LATENT] @ factor_mean,
        # The population would lend some skill to a person whose rating never changes.
        separation=np.where(evidence.varies_by_person, beta[:, 1], 0.0),
        loadings=beta[:, _LATENT] @ root,
        factors=np.linalg.solve(root, factors.T).T,
        noise=noise,
    )


def _starting_values(y: Floats, is_rated: Floats, same: Bools) -> tuple[Floats, Floats, Floats]:
    """First values of x and β, and the sum of squares that they explain for each person.

    The first factor starts as everyone's total residual on each item. The second starts as the
    strong raters' residuals less the weak raters'.
    """
    x = np.column_stack([np.ones(len(same)), same - 0.5])
    beta, explained = _ridge_regressions(y, is_rated, x)
    strength = beta[:, 1] - beta[:, 1].mean()
    for contrast in (np.ones(len(strength)), strength):
        fitted = (is_rated.T @ (contrast[:, None] * beta) * x).sum(axis=1)
        factor = (y.T @ contrast - fitted) / np.sqrt(1 + is_rated.sum(axis=0))
        x = np.column_stack([x, factor / (factor.std() + 1e-6)])
        beta, explained = _ridge_regressions(y, is_rated, x)
    return x, beta, explained


def _ridge_regressions(y: Floats, is_rated: Floats, x: Floats) -> tuple[Floats, Floats]:
    """Each person's coefficients of y on x, and the part of their Σy² that these explain."""
    xx = _sum_matrices(is_rated, _outer(x))
    xy = y @ x
    beta = np.linalg.solve(xx + _RIDGE * np.eye(x.shape[1]), xy[:, :, None])[:, :, 0].astype(float)
    return beta, (beta * (2 * xy - _multiply(xx, beta))).sum(axis=1)


def _population(beta: Floats, total_cov: Floats | float) -> tuple[Floats, Floats]:
    """μ and Ω, from the people's posterior means and the sum of their posterior covariances."""
    mean = beta.mean(axis=0)
    scatter = (beta - mean).T @ (beta - mean)
    return mean, (scatter + total_cov + _POPULATION_PRIOR) / (len(beta) + 1)


def _shrunk_variance(squares: Floats, n_rated: Ints) -> Floats:
    """Each person's σ², from their residual sum of squares, drawn towards the group's."""
    pooled = max(squares.sum() / max(n_rated.sum(), 1), _LEAST_NOISE)
    return np.asarray((squares + _NOISE_PRIOR_ITEMS * pooled) / (n_rated + _NOISE_PRIOR_ITEMS))


def _outer(vectors: Floats) -> Floats:
    """v vᵀ for each row v: from n × k to n × k × k."""
    return vectors[:, :, None] * vectors[:, None, :]


def _multiply(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its vector: from n × j × k and n × k to n × j."""
    return np.asarray(np.einsum("nij,nj->ni", matrices, vectors))


def _sum_matrices(weights: Floats, matrices: Floats) -> Floats:
    """A weighted sum of the matrices for each row of weights: m × n and n × k × k to m × k × k."""
    return (weights @ matrices.reshape(len(matrices), -1)).reshape(-1, *matrices.shape[1:])
