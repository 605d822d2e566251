import numpy as np

from wdsl.backends.on_device import OnDevice
from wdsl.model.operands import Operands


class Buffers:
    def write_a(self, a):
        self.a = a.copy()

    def overwrite(self, b, c):
        self.b = b.copy()


def test_only_the_same_read_only_a_stays_on_the_device():
    laid_out, buffers = [], Buffers()

    def doubled(a):
        laid_out.append(a[0])
        return 2 * a

    runnable = OnDevice(None, None, buffers, None, doubled)
    first, second, changing = np.array([1]), np.array([2]), np.array([0])
    first.flags.writeable = second.flags.writeable = False
    for step, a in enumerate([first, first, second, first, changing, changing, first]):
        changing[0] = step
        runnable.load(Operands(a, np.array([step]), np.array([0])))
        assert (buffers.a[0], buffers.b[0]) == (2 * a[0], step)
    assert laid_out == [1, 2, 1, 4, 5, 1]
