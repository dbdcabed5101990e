import unittest

from prices import total


class Prices(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total(250, 3), 750)  # noqa: PT009
