"""The name by which a file is imported."""

import pytest

from liftls.semantic.modules import locate

PACKAGES = {"/p/lib/shop/__init__.py", "/p/lib/shop/orders/__init__.py", "/p/src/app/__init__.py"}


@pytest.mark.parametrize(
    ("path", "root", "folder", "name"),
    [
        ("/p/main.py", "/p", "/p", "main"),
        ("/p/lib/shop/__init__.py", "/p", "/p/lib", "shop"),
        ("/p/lib/shop/orders/cart.py", None, "/p/lib", "shop.orders.cart"),
        ("/p/lib/shop/bare/tax.py", "/p", "/p/lib", "shop.bare.tax"),
        ("/p/src/app/views.py", "/p", "/p/src", "app.views"),
        ("/p/src/tools/run.py", "/p", "/p/src", "tools.run"),
        ("/p/tools/db/run.py", "/p", "/p", "tools.db.run"),
        ("/p/tools/db/run.py", None, "/p/tools/db", "run"),
        ("/p/my-tools/run.py", "/p", "/p/my-tools", "run"),
    ],
)
def test_a_file_is_named_from_its_outermost_package(path, root, folder, name):
    assert locate(path, root, PACKAGES.__contains__) == (folder, name)
