"""The classes that a model file may hold. Loading builds these and no others.

The names on the left are part of the file format: a class may move, but its name here stays.
"""

CLASSES = {
    "BernoulliMixture": "mlf.models.cbm.BernoulliMixture",
    "BinaryRelevance": "mlf.models.br.BinaryRelevance",
    "Calibrator": "mlf.decode.calibration.Calibrator",
    "Chain": "mlf.models.pcc.Chain",
    "Field": "mlf.models.crf.Field",
    "Mixture": "mlf.models.cbm.Mixture",
    "Square": "mlf.models.lsf.Square",
    "ClassifierChain": "mlf.models.pcc.ClassifierChain",
    "Decoder": "mlf.decode.decoder.Decoder",
    "Featurizer": "mlf.data.features.Featurizer",
    "GFMClassifier": "mlf.pipeline.gfm.GFMClassifier",
    "LabelSquare": "mlf.models.lsf.LabelSquare",
    "Linear": "mlf.solvers.linear.Linear",
    "MicroFClassifier": "mlf.microf.classifier.MicroFClassifier",
    "PairwiseCRF": "mlf.models.crf.PairwiseCRF",
    "ReadOptions": "mlf.data.options.ReadOptions",
    "Regressions": "mlf.models.br.Regressions",
    "Support": "mlf.decode.support.Support",
    "Tagger": "mlf.pipeline.tagger.Tagger",
}
