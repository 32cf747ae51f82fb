"""Writing model files: from training, from another demur file, or from a classifier of your own."""

from demur.common.errors import needs_extra

with needs_extra("export"):
    from demur.export._rebuild import rebuild
    from demur.export._to_onnx import to_onnx
    from demur.export.wrapping.command import wrap

__all__ = ["rebuild", "to_onnx", "wrap"]
