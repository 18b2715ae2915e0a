title: "A sample of Wang et al.'s Table II"
pipeline: papers
datasets: [bibtex, emotions, scene, yeast]
methods:
  BR Standard: {model: br, l1_ratio: 0, decode: mode, calibration: none}
  BR SG: {model: br, l1_ratio: 0, decode: gfm-support, calibration: none}
  BR L: {model: br, decode: mode, calibration: none}
  BR LS: {model: br, decode: support-mode, calibration: none}
  BR LSG: {model: br, decode: gfm-support, calibration: none}
  BR LSCG: {model: br, decode: gfm, calibration: pooled}
  BR LSCG per-size: {model: br, decode: gfm, calibration: per-size}
table:
  columns: [Standard, SG, L, LS, LSG, LSCG, LSCG per-size]
  published: wang-2
