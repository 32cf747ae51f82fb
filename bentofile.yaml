# With model.onnx in this folder, or DEMUR_MODEL set: `bentoml serve` or `bentoml build`.
service: service:Demur
description: A demur model. A running server has its API at /docs.json.
include: [/model.onnx, /service.py, /src/demur/, /serve/]
exclude: [__pycache__/]
python:
  requirements_txt: serve/requirements.txt
  lock_packages: false  # locking would write the builder's package index into the bento
envs:
  - name: BENTOML_DO_NOT_TRACK
    value: "True"
