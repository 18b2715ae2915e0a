"""The classes that a model file may hold. Loading builds these and no others.

The names on the left are part of the file format: a class may move, but its name here stays.
"""

CLASSES = {
    "AutoClassifier": "mlf.auto.classifier.AutoClassifier",
    "BernoulliMixture": "mlf.models.cbm.BernoulliMixture",
    "BinaryRelevance": "mlf.models.br.BinaryRelevance",
    "Calibrator": "mlf.decode.calibration.Calibrator",
    "Chain": "mlf.models.pcc.Chain",
    "ClassifierChain": "mlf.models.pcc.ClassifierChain",
    "Decoder": "mlf.decode.decoder.Decoder",
    "Featurizer": "mlf.features.featurizer.Featurizer",
    "Field": "mlf.models.crf.CRFWeights",
    "Forest": "mlf.models.forest.Forest",
    "GFMClassifier": "mlf.tagger.gfm.GFMClassifier",
    "KernelMap": "mlf.features.views.KernelMap",
    "LabelSquare": "mlf.models.lsf.LabelSquare",
    "Linear": "mlf.solvers.linear.Linear",
    "MicroFClassifier": "mlf.microf.classifier.MicroFClassifier",
    "Mixture": "mlf.models.cbm.Mixture",
    "Neighbours": "mlf.models.neighbours.Neighbours",
    "PairwiseCRF": "mlf.models.crf.PairwiseCRF",
    "Pool": "mlf.auto.pool.Pool",
    "ReadOptions": "mlf.data.options.ReadOptions",
    "Regressions": "mlf.models.br.Regressions",
    "Rescaled": "mlf.features.views.Rescaled",
    "Square": "mlf.models.lsf.LSFWeights",
    "Standardised": "mlf.features.views.Standardised",
    "Support": "mlf.decode.support.Support",
    "Tagger": "mlf.tagger.tagger.Tagger",
    "Viewed": "mlf.auto.viewed.Viewed",
}
