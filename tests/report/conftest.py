import pytest

from tests.report.results import TRAITS, result, table


@pytest.fixture(scope="package")
def biased():
    """Biased on every trait, by amounts that differ, and more on "kindness" if synthetic."""

    def real(rows):
        return rows.trait.map({t: 0.1 + 0.001 * n**2 for n, t in enumerate(TRAITS)}).fillna(0)

    def synthetic(rows):
        return real(rows) + 0.3 * (rows.trait == "kindness")

    return result("biased", table({"synthetic": synthetic, "real": real}, pairs=20, traits=TRAITS))


@pytest.fixture(scope="package")
def fair():
    return result("fair", table(noise=0.02, pairs=140))


@pytest.fixture(scope="package")
def refusing():
    rows = table({"synthetic": 0.4, "real": 0.4}, pairs=20, refusing=0.58, wordings=2)
    return result("refusing", rows)
