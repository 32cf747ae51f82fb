# DEMUR_MODEL=model.onnx bentoml serve
#
# To build a bento, run `demur bento model.onnx`. It adds the model, demur's code and its
# requirements, which a plain `bentoml build` cannot find: demur is not on a package index.
service: demur.serve.service:Demur
include: [/model.onnx]
python:
  lock_packages: false
envs:
  - name: BENTOML_DO_NOT_TRACK
    value: "True"
