from functools import cache

import pytest
import sources


@pytest.fixture(scope="session")
def source_from(tmp_path_factory):
    """The export that a function in `sources` makes. Tests must not change it."""
    return cache(lambda maker: sources.export(maker, tmp_path_factory.mktemp("source")))


@pytest.fixture(scope="session")
def wrapped_from(source_from):
    """The path of that export, wrapped with 600 calibration rows and no other option."""

    @cache
    def wrapped(maker):
        from demur.export import wrap

        source = source_from(maker)
        rows, path = source.path.with_name("rows.csv"), source.path.with_name("model.onnx")
        source.rows(600, 2).to_csv(rows, index=False)
        wrap(source.path, path, calibration=rows, target="outcome")
        return path

    return wrapped
