"""The measures that compare a person's pose transitions with a reference's."""

from streamstyle.measures.homology import HOMOLOGY
from streamstyle.measures.resection import RESECTION

MEASURES = {measure.name: measure for measure in (RESECTION, HOMOLOGY)}
