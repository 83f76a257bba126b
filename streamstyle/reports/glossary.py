"""The terms that reports use, so that a reader needs no other page."""

from streamstyle.reports.page import Html, element, paragraph, section

CITATION = (
    "The method follows Shen and Foroosh, View-Invariant Recognition of Action Style Self-Dissimilarity, "
    "arXiv:1705.07609, which is called the paper here."
)
METHOD_TERMS = {
    "Track": "One person, followed through one recording or camera.",
    "Reference": "The mean motion of an action, with which each person is compared.",
    "Phase": "The place within one repetition of the action, from 0 at its start to 1 at its end.",
    "Repetition": "One whole performance of the action, such as a gait cycle of two steps.",
    "DP path": "The phase that each moment is matched to: the cheapest way through the costs of matching, "
    "found by dynamic programming (DP).",
    "Measure": "The cost of matching a person's motion to a phase. Resection fits a camera to a 3D reference and "
    "takes what is left over. Homology, the paper's, takes how far triplets of joints depart from the reference's.",
    "FDA": "Fisher discriminant analysis: the weighted sum of features, Fisher's score, that best separates the "
    "classes. The published probability comes from it, and takes the classes to be equally common.",
    "PCA + k-NN": "A second opinion. Principal component analysis (PCA) finds the few directions in which the "
    "training data differ most, the eigenstyles. The k nearest training points along them then vote.",
    "Label": "The class that is named once its probability passes the model's threshold. A track with one is decided.",
    "Calibrated": "Adapted to one site with streamstyle calibrate. Otherwise probabilities allow for the doubt "
    "about where the classes divide at a new site.",
}
MATRIX_TERMS = {
    "TDM": "The paper's triplet dissimilarity matrix: how far each triplet of joints departs from the reference "
    "at each phase.",
    "PDM": "The paper's pose dissimilarity matrix: how far the whole body's motion at each moment departs from the "
    "reference's at each phase.",
}
EVALUATION_TERMS = {
    "Trial": "One clip through one camera. A 3D clip is filmed by several virtual cameras.",
    "Balanced accuracy": "The mean of the classes' shares of right answers, when the likeliest class is the answer.",
    "95% interval": "From resampling people, since one person's clips are alike.",
    "AUC": "The area under the ROC curve: the chance that a trial of a class gets a higher probability of that "
    "class than another trial does. Chance is 0.5.",
    "Precision": "The share of a label's decisions that are right.",
    "Calibration error": "The mean gap between the probability given and how often the answer was right.",
}


def glossary(*further: dict[str, str]) -> Html:
    """The section that ends every report: the method's terms, these further ones, and the citation."""
    terms = (term for own in (METHOD_TERMS, *further) for term in own.items())
    entries = (element("div", element("dt", name), element("dd", text)) for name, text in terms)
    return section("Terms", element("dl", *entries, kind="terms"), paragraph(CITATION))
