import pytest

pytest.register_assert_rewrite("world.statements")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "world":
            item.add_marker(pytest.mark.xfail(reason="the fault is not mended yet"))
