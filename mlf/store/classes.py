"""The classes that a model file may hold. Loading builds these and no others.

The names on the left are part of the file format: a class may move, but its name here stays.
"""

CLASSES = {
    "AutoClassifier": "mlf.pipeline.auto.AutoClassifier",
    "BernoulliMixture": "mlf.models.cbm.BernoulliMixture",
    "BinaryRelevance": "mlf.models.br.BinaryRelevance",
    "Calibrator": "mlf.decode.calibration.Calibrator",
    "Chain": "mlf.models.pcc.Chain",
    "ClassifierChain": "mlf.models.pcc.ClassifierChain",
    "Decoder": "mlf.decode.decoder.Decoder",
    "Featurizer": "mlf.data.features.Featurizer",
    "Field": "mlf.models.crf.Field",
    "Forest": "mlf.models.forest.Forest",
    "GFMClassifier": "mlf.pipeline.gfm.GFMClassifier",
    "KernelMap": "mlf.models.views.KernelMap",
    "LabelSquare": "mlf.models.lsf.LabelSquare",
    "Linear": "mlf.solvers.linear.Linear",
    "MicroFClassifier": "mlf.microf.classifier.MicroFClassifier",
    "Mixture": "mlf.models.cbm.Mixture",
    "Neighbours": "mlf.models.neighbours.Neighbours",
    "PairwiseCRF": "mlf.models.crf.PairwiseCRF",
    "Pool": "mlf.models.pool.Pool",
    "ReadOptions": "mlf.data.options.ReadOptions",
    "Regressions": "mlf.models.br.Regressions",
    "Rescaled": "mlf.models.views.Rescaled",
    "Square": "mlf.models.lsf.Square",
    "Standardised": "mlf.models.views.Standardised",
    "Support": "mlf.decode.support.Support",
    "Tagger": "mlf.pipeline.tagger.Tagger",
    "Viewed": "mlf.models.views.Viewed",
}
