"""Writes toy events in NanoAOD's layout: a muon or an electron, a top quark's three jets, and some other jets."""

import argparse

import numpy as np
import serrate as sr

TOP_MASS, W_MASS = 172.5, 80.4
random = np.random.default_rng(1)


def decay(parent: sr.Array, mass: float, heavy_mass: float) -> list[sr.Array]:
    """A product of that mass and a massless one, in a random direction."""
    p, count = (mass**2 - heavy_mass**2) / (2 * mass), len(parent)
    theta, phi = np.arccos(random.uniform(-1, 1, count)), random.uniform(-np.pi, np.pi, count)
    heavy = sr.zip({"pt": p * np.sin(theta), "phi": phi, "theta": theta, "mass": heavy_mass}, with_name="Momentum4D")
    return [product.boost(parent) for product in (heavy, sr.with_field(heavy.neg3D, 0.0, "tau"))]


def scattered(count: int, mean_pt: float, mass: float) -> sr.Array:
    angles = {"eta": random.normal(0, 1.2, count), "phi": random.uniform(-np.pi, np.pi, count)}
    return sr.zip({"pt": random.gamma(2, mean_pt / 2, count), **angles, "mass": mass}, with_name="Momentum4D")


def measured(vectors: sr.Array, **others: object) -> sr.Array:
    pt = vectors.pt * random.normal(1, 0.07, len(vectors))
    columns = {"pt": pt, "eta": vectors.eta, "phi": vectors.phi, "mass": abs(vectors.mass)}
    return sr.zip({name: sr.values_astype(values, "float32") for name, values in columns.items()} | others)


def as_jets(vectors: sr.Array, flavour: int) -> sr.Array:
    tag = random.beta(*((5, 1) if flavour == 5 else (1, 4)), len(vectors)).astype(np.float32)
    return measured(vectors, btagCSVV2=tag, jetId=6, hadronFlavour=flavour)


def simulate(count: int) -> sr.Array:
    w, b = decay(scattered(count, 160, TOP_MASS), TOP_MASS, W_MASS)
    quarks = [as_jets(quark, 0) for quark in decay(w, W_MASS, 0)]
    jets = [each[:, None] for each in (*quarks, as_jets(b, 5), as_jets(scattered(count, 70, 5), 5))]
    extra = random.poisson(1.5, count)
    jets.append(sr.unflatten(as_jets(scattered(extra.sum(), 35, 5), 0), extra))
    lepton = measured(scattered(count, 60, 0), sip3d=random.exponential(1, count))
    is_muon = random.integers(0, 2, count)
    muon = sr.with_field(sr.with_field(lepton, True, "tightId"), random.exponential(0.05, count), "pfRelIso04_all")
    return sr.Array(
        {
            "event": np.arange(count, dtype=np.uint64),
            "genWeight": random.choice(np.array([1, -1], np.float32), count, p=[0.95, 0.05]),
            "Pileup_nTrueInt": random.gamma(9, 2.5, count).astype(np.float32),
            "Jet": sr.concatenate(jets, axis=1),
            "Muon": sr.unflatten(muon[is_muon == 1], is_muon),
            "Electron": sr.unflatten(sr.with_field(lepton, 4, "cutBased")[is_muon == 0], 1 - is_muon),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("events", type=int)
    options = parser.parse_args()
    sr.to_root(simulate(options.events), options.file)
