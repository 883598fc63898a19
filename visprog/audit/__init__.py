"""A batch's total with a 95% interval, from the truths that a person gives for a random sample.

audit = Audit("out")
audit.draw(40)
audit.record(audit.sample()[0].id, "3")  # or type the truths into out/audit.csv
print(audit.estimate().sentence)
"""

from .audit import Audit
from .estimate import Estimate
from .sample import Drawn

__all__ = ["Audit", "Drawn", "Estimate"]
