"""The works that reports cite. docs/methods.md ends with the same list."""

import re
from enum import Enum

#: The initials after a surname, with the comma or the ampersand that leads to the next author.
_INITIALS = re.compile(r",(?: [A-Z]\.)+(?:, &|,)? ?")


class Cite(Enum):
    """In alphabetical order. A value is the full reference, with asterisks around its italics."""

    def __str__(self) -> str:
        """The citation, such as "Warm, 1989", "Bock & Aitkin, 1981" or "DeLong et al., 1988"."""
        authors, year = re.split(r" \((\d{4})\)\.", self.value)[:2]
        surnames = [name for name in _INITIALS.split(authors) if name]
        if len(surnames) > 2:
            return f"{surnames[0]} et al., {year}"
        return f"{' & '.join(surnames)}, {year}"

    ARONOW = (
        "Aronow, P. M., Samii, C., & Assenova, V. A. (2015). Cluster-robust variance estimation "
        "for dyadic data. *Political Analysis*, 23, 564–577."
    )
    BARTLETT = "Bartlett, M. S. (1947). The use of transformations. *Biometrics*, 3, 39–52."
    BEAL = (
        "Beal, M. J. (2003). *Variational algorithms for approximate Bayesian inference*. PhD "
        "thesis, University College London."
    )
    BENJAMINI_HOCHBERG = (
        "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false discovery rate: A practical "
        "and powerful approach to multiple testing. *Journal of the Royal Statistical Society, "
        "Series B*, 57, 289–300."
    )
    BIRNBAUM = (
        "Birnbaum, A. (1968). Some latent trait models and their use in inferring an examinee's "
        "ability. In F. M. Lord & M. R. Novick, *Statistical theories of mental test scores* (pp. "
        "397–479). Addison-Wesley."
    )
    BOCK_AITKIN = (
        "Bock, R. D., & Aitkin, M. (1981). Marginal maximum likelihood estimation of item "
        "parameters: Application of an EM algorithm. *Psychometrika*, 46, 443–459."
    )
    BOCK_MISLEVY = (
        "Bock, R. D., & Mislevy, R. J. (1982). Adaptive EAP estimation of ability in a "
        "microcomputer environment. *Applied Psychological Measurement*, 6, 431–444."
    )
    BOCK_ZIMOWSKI = (
        "Bock, R. D., & Zimowski, M. F. (1997). Multiple group IRT. In W. J. van der Linden & R. "
        "K. Hambleton (Eds.), *Handbook of modern item response theory* (pp. 433–448). Springer."
    )
    BOX_COX = (
        "Box, G. E. P., & Cox, D. R. (1964). An analysis of transformations. *Journal of the Royal "
        "Statistical Society, Series B*, 26, 211–252."
    )
    BRUMMER_DU_PREEZ = (
        "Brümmer, N., & du Preez, J. (2006). Application-independent evaluation of speaker "
        "detection. *Computer Speech and Language*, 20, 230–275."
    )
    CAMERON = (
        "Cameron, A. C., Gelbach, J. B., & Miller, D. L. (2011). Robust inference with multiway "
        "clustering. *Journal of Business & Economic Statistics*, 29, 238–249."
    )
    COVER_HART = (
        "Cover, T. M., & Hart, P. E. (1967). Nearest neighbor pattern classification. *IEEE "
        "Transactions on Information Theory*, 13, 21–27."
    )
    CRAWFORD_HOWELL = (
        "Crawford, J. R., & Howell, D. C. (1998). Comparing an individual's test score against "
        "norms derived from small samples. *The Clinical Neuropsychologist*, 12, 482–486."
    )
    CRONBACH = (
        "Cronbach, L. J. (1951). Coefficient alpha and the internal structure of tests. "
        "*Psychometrika*, 16, 297–334."
    )
    DECARLO = (
        "DeCarlo, L. T. (2011). Signal detection theory with item effects. *Journal of "
        "Mathematical Psychology*, 55, 229–239."
    )
    DELONG = (
        "DeLong, E. R., DeLong, D. M., & Clarke-Pearson, D. L. (1988). Comparing the areas under "
        "two or more correlated receiver operating characteristic curves: A nonparametric "
        "approach. *Biometrics*, 44, 837–845."
    )
    DRASGOW = (
        "Drasgow, F., Levine, M. V., & Williams, E. A. (1985). Appropriateness measurement with "
        "polychotomous item response models and standardized indices. *British Journal of "
        "Mathematical and Statistical Psychology*, 38, 67–86."
    )
    EDMONDS = (
        "Edmonds, J. (1965). Maximum matching and a polyhedron with 0,1-vertices. *Journal of "
        "Research of the National Bureau of Standards B*, 69, 125–130."
    )
    EFRON = "Efron, B. (2016). Empirical Bayes deconvolution estimates. *Biometrika*, 103, 1–20."
    FIRTH = (
        "Firth, D. (1993). Bias reduction of maximum likelihood estimates. *Biometrika*, 80, 27–38."
    )
    FISHER = (
        "Fisher, R. A. (1936). The use of multiple measurements in taxonomic problems. *Annals of "
        "Eugenics*, 7, 179–188."
    )
    GREEN_SWETS = (
        "Green, D. M., & Swets, J. A. (1966). *Signal detection theory and psychophysics*. Wiley."
    )
    HAEBARA = (
        "Haebara, T. (1980). Equating logistic ability scales by a weighted least squares method. "
        "*Japanese Psychological Research*, 22, 144–149."
    )
    HANLEY_MCNEIL = (
        "Hanley, J. A., & McNeil, B. J. (1982). The meaning and use of the area under a receiver "
        "operating characteristic (ROC) curve. *Radiology*, 143, 29–36."
    )
    HAUTUS = (
        "Hautus, M. J. (1995). Corrections for extreme proportions and their biasing effects on "
        "estimated values of d′. *Behavior Research Methods, Instruments, & Computers*, 27, 46–51."
    )
    HEDGES = (
        "Hedges, L. V. (1981). Distribution theory for Glass's estimator of effect size and "
        "related estimators. *Journal of Educational Statistics*, 6, 107–128."
    )
    HEDGES_OLKIN = (
        "Hedges, L. V., & Olkin, I. (1985). *Statistical methods for meta-analysis*. Academic "
        "Press."
    )
    HOLLAND_THAYER = (
        "Holland, P. W., & Thayer, D. T. (1988). Differential item performance and the "
        "Mantel-Haenszel procedure. In H. Wainer & H. I. Braun (Eds.), *Test validity* (pp. "
        "129–145). Erlbaum."
    )
    HOLM = (
        "Holm, S. (1979). A simple sequentially rejective multiple test procedure. *Scandinavian "
        "Journal of Statistics*, 6, 65–70."
    )
    HORN = (
        "Horn, J. L. (1965). A rationale and test for the number of factors in factor analysis. "
        "*Psychometrika*, 30, 179–185."
    )
    HU_BENTLER = (
        "Hu, L., & Bentler, P. M. (1999). Cutoff criteria for fit indexes in covariance structure "
        "analysis: Conventional criteria versus new alternatives. *Structural Equation Modeling*, "
        "6, 1–55."
    )
    IGLEWICZ_HOAGLIN = (
        "Iglewicz, B., & Hoaglin, D. C. (1993). *How to detect and handle outliers*. ASQC Quality "
        "Press."
    )
    ILAC = (
        "ILAC (2019). *Guidelines on decision rules and statements of conformity* "
        "(ILAC-G8:09/2019)."
    )
    JARQUE_BERA = (
        "Jarque, C. M., & Bera, A. K. (1987). A test for normality of observations and regression "
        "residuals. *International Statistical Review*, 55, 163–172."
    )
    TRIAD_PAPER = (
        "Jeckeln, G., Hu, Y., Cavazos, J. G., Yates, A. N., Hahn, C. A., Tang, L., Phillips, P. "
        "J., & O'Toole, A. J. (2024). Face identification proficiency test designed using item "
        "response theory. *Behavior Research Methods*, 56, 1244–1259. "
        "https://doi.org/10.3758/s13428-023-02092-7"
    )
    JORESKOG = (
        "Jöreskog, K. G. (1971). Statistical analysis of sets of congeneric tests. "
        "*Psychometrika*, 36, 109–133."
    )
    KING = (
        "King, D. E. (2009). Dlib-ml: A machine learning toolkit. *Journal of Machine Learning "
        "Research*, 10, 1755–1758."
    )
    KINGSBURY_ZARA = (
        "Kingsbury, G. G., & Zara, A. R. (1989). Procedures for selecting items for computerized "
        "adaptive tests. *Applied Measurement in Education*, 2, 359–375."
    )
    KISH = "Kish, L. (1965). *Survey sampling*. Wiley."
    KORN_GRAUBARD = (
        "Korn, E. L., & Graubard, B. I. (1998). Confidence intervals for proportions with small "
        "expected number of positive counts estimated from survey data. *Survey Methodology*, 24, "
        "193–201."
    )
    KRUSKAL_WALLIS = (
        "Kruskal, W. H., & Wallis, W. A. (1952). Use of ranks in one-criterion variance analysis. "
        "*Journal of the American Statistical Association*, 47, 583–621."
    )
    LEHMACHER_WASSMER = (
        "Lehmacher, W., & Wassmer, G. (1999). Adaptive sample size calculations in group "
        "sequential trials. *Biometrics*, 55, 1286–1290."
    )
    LORD = (
        "Lord, F. M. (1967). A paradox in the interpretation of group comparisons. *Psychological "
        "Bulletin*, 68, 304–305."
    )
    LOUIS = (
        "Louis, T. A. (1982). Finding the observed information matrix when using the EM algorithm. "
        "*Journal of the Royal Statistical Society, Series B*, 44, 226–233."
    )
    LOURENCO = (
        "Lourenço, H. R., Martin, O. C., & Stützle, T. (2003). Iterated local search. In *Handbook "
        "of metaheuristics* (pp. 320–353). Kluwer."
    )
    MACKINNON_WHITE = (
        "MacKinnon, J. G., & White, H. (1985). Some heteroskedasticity-consistent covariance "
        "matrix estimators with improved finite sample properties. *Journal of Econometrics*, 29, "
        "305–325."
    )
    MADOW = (
        "Madow, W. G. (1949). On the theory of systematic sampling, II. *Annals of Mathematical "
        "Statistics*, 20, 333–354."
    )
    MANN_WHITNEY = (
        "Mann, H. B., & Whitney, D. R. (1947). On a test of whether one of two random variables is "
        "stochastically larger than the other. *Annals of Mathematical Statistics*, 18, 50–60."
    )
    MAYDEU_OLIVARES_JOE = (
        "Maydeu-Olivares, A., & Joe, H. (2005). Limited- and full-information estimation and "
        "goodness-of-fit testing in 2ⁿ contingency tables: A unified framework. *Journal of the "
        "American Statistical Association*, 100, 1009–1020."
    )
    MINOUX = (
        "Minoux, M. (1978). Accelerated greedy algorithms for maximizing submodular set functions. "
        "In *Optimization techniques* (pp. 234–243). Springer."
    )
    NEWCOMBE_1998 = (
        "Newcombe, R. G. (1998). Interval estimation for the difference between independent "
        "proportions: Comparison of eleven methods. *Statistics in Medicine*, 17, 873–890."
    )
    NEWCOMBE_2006 = (
        "Newcombe, R. G. (2006). Confidence intervals for an effect size measure based on the "
        "Mann-Whitney statistic. Part 2: Asymptotic methods and evaluation. *Statistics in "
        "Medicine*, 25, 559–573."
    )
    OBUCHOWSKI_ROCKETTE = (
        "Obuchowski, N. A., & Rockette, H. E. (1995). Hypothesis testing of diagnostic accuracy "
        "for multiple readers and multiple tests: An ANOVA approach with dependent observations. "
        "*Communications in Statistics: Simulation and Computation*, 24, 285–308."
    )
    OWEN = (
        "Owen, A. B. (2007). The pigeonhole bootstrap. *Annals of Applied Statistics*, 1, 386–411."
    )
    PAGE = "Page, E. S. (1954). Continuous inspection schemes. *Biometrika*, 41, 100–115."
    PATTERSON_THOMPSON = (
        "Patterson, H. D., & Thompson, R. (1971). Recovery of inter-block information when block "
        "sizes are unequal. *Biometrika*, 58, 545–554."
    )
    PARTNERSHIP_PAPER = (
        "Phillips, P. J., Jeckeln, G., Hahn, C. A., Yates, A. N., Fontana, P. C., & O'Toole, A. J. "
        "(2025). *Unlocking the power of partnership: How humans and machines can work together to "
        "improve face recognition*. arXiv:2510.02570. https://arxiv.org/abs/2510.02570"
    )
    POCOCK = (
        "Pocock, S. J. (1977). Group sequential methods in the design and analysis of clinical "
        "trials. *Biometrika*, 64, 191–199."
    )
    RAIFFA_SCHLAIFER = (
        "Raiffa, H., & Schlaifer, R. (1961). *Applied statistical decision theory*. Harvard "
        "Business School."
    )
    RASCH = (
        "Rasch, G. (1960). *Probabilistic models for some intelligence and attainment tests*. "
        "Danish Institute for Educational Research."
    )
    ROBBINS = (
        "Robbins, H. (1956). An empirical Bayes approach to statistics. In *Proceedings of the "
        "Third Berkeley Symposium on Mathematical Statistics and Probability* (Vol. 1, pp. "
        "157–163)."
    )
    ROBBINS_MONRO = (
        "Robbins, H., & Monro, S. (1951). A stochastic approximation method. *Annals of "
        "Mathematical Statistics*, 22, 400–407."
    )
    RUBIN = "Rubin, D. B. (1976). Inference and missing data. *Biometrika*, 63, 581–592."
    SATTERTHWAITE = (
        "Satterthwaite, F. E. (1946). An approximate distribution of estimates of variance "
        "components. *Biometrics Bulletin*, 2, 110–114."
    )
    SCHWARZ = (
        "Schwarz, G. (1978). Estimating the dimension of a model. *Annals of Statistics*, 6, "
        "461–464."
    )
    SCOTT_KNOTT = (
        "Scott, A. J., & Knott, M. (1974). A cluster analysis method for grouping means in the "
        "analysis of variance. *Biometrics*, 30, 507–512."
    )
    STONE = (
        "Stone, M. (1974). Cross-validatory choice and assessment of statistical predictions. "
        "*Journal of the Royal Statistical Society, Series B*, 36, 111–147."
    )
    SU_LIU = (
        "Su, J. Q., & Liu, J. S. (1993). Linear combinations of multiple diagnostic markers. "
        "*Journal of the American Statistical Association*, 88, 1350–1355."
    )
    UNIFORM_GUIDELINES = (
        "Uniform Guidelines on Employee Selection Procedures (1978). 29 CFR 1607.4(D)."
    )
    VERGEER = (
        "Vergeer, P., van Es, A., de Jongh, A., Alberink, I., & Stoel, R. (2016). Numerical "
        "likelihood ratios outputted by LR systems are often based on extrapolation: When to stop "
        "extrapolating? *Science & Justice*, 56, 482–491."
    )
    WALD = (
        "Wald, A. (1945). Sequential tests of statistical hypotheses. *Annals of Mathematical "
        "Statistics*, 16, 117–186."
    )
    WARM = (
        "Warm, T. A. (1989). Weighted likelihood estimation of ability in item response theory. "
        "*Psychometrika*, 54, 427–450."
    )
    WELCH_1947 = (
        "Welch, B. L. (1947). The generalization of “Student's” problem when several different "
        "population variances are involved. *Biometrika*, 34, 28–35."
    )
    WELCH_1951 = (
        "Welch, B. L. (1951). On the comparison of several mean values: An alternative approach. "
        "*Biometrika*, 38, 330–336."
    )
    WILCOXON = (
        "Wilcoxon, F. (1945). Individual comparisons by ranking methods. *Biometrics Bulletin*, 1, "
        "80–83."
    )
    WILKS = (
        "Wilks, S. S. (1941). Determination of sample sizes for setting tolerance limits. *Annals "
        "of Mathematical Statistics*, 12, 91–96."
    )
    WILSON = (
        "Wilson, E. B. (1927). Probable inference, the law of succession, and statistical "
        "inference. *Journal of the American Statistical Association*, 22, 209–212."
    )
    WRIGHT_MASTERS = "Wright, B. D., & Masters, G. N. (1982). *Rating scale analysis*. MESA Press."
    WU = (
        "Wu, W., Peng, H., & Yu, S. (2023). YuNet: A tiny millisecond-level face detector. "
        "*Machine Intelligence Research*, 20, 656–665."
    )
    ZHONG = (
        "Zhong, Y., Deng, W., Hu, J., Zhao, D., Li, X., & Wen, D. (2021). SFace: "
        "Sigmoid-constrained hypersphere loss for robust face recognition. *IEEE Transactions on "
        "Image Processing*, 30, 2587–2598."
    )
    ZOU_DONNER = (
        "Zou, G. Y., & Donner, A. (2008). Construction of confidence limits about effect measures: "
        "A general approach. *Statistics in Medicine*, 27, 1693–1702."
    )
