"""The module beside CuPy and PyTorch. These are skipped without a GPU, unless SERRATE_REQUIRE names cuda."""

import gc
import importlib
import subprocess
from contextlib import nullcontext

import numpy as np
import pytest
import serrate as sr
from conftest import run_python, skip_without_gpu

pytestmark = pytest.mark.usefixtures("cuda")

ITEMS = 1 << 22
# About a fifth of a second.
DELAY_CYCLES = 400_000_000


class CuPy:
    def __init__(self, cupy):
        self.from_dlpack, self.upload, self.download = cupy.from_dlpack, cupy.asarray, cupy.asnumpy
        self.new_stream = lambda: cupy.cuda.Stream(non_blocking=True)
        self.address = lambda tensor: tensor.data.ptr
        self.synchronize = cupy.cuda.runtime.deviceSynchronize
        source = 'extern "C" __global__ void spin(long long n) { for (long long t = clock64(); clock64() - t < n;); }'
        spin = cupy.RawKernel(source, "spin")
        self.delay = lambda: spin((1,), (1,), (np.int64(DELAY_CYCLES),))


class PyTorch:
    def __init__(self, torch):
        self.from_dlpack, self.synchronize = torch.from_dlpack, torch.cuda.synchronize
        self.upload = lambda array: torch.from_numpy(array).cuda()
        self.download = lambda tensor: tensor.cpu().numpy()
        self.new_stream = lambda: torch.cuda.stream(torch.cuda.Stream())
        self.address = lambda tensor: tensor.data_ptr()
        self.delay = lambda: torch.cuda._sleep(DELAY_CYCLES)


@pytest.fixture(params=["cupy", "torch"])
def peer(request, cuda):
    try:
        module = importlib.import_module(request.param)
    except ImportError:
        skip_without_gpu(f"{request.param} is not installed")
    return (CuPy if request.param == "cupy" else PyTorch)(module)


@pytest.fixture(params=["default stream", "own stream"])
def stream(request, peer):
    with peer.new_stream() if request.param == "own stream" else nullcontext():
        yield
    peer.synchronize()


def twice(test):
    """The first run loads kernels and fills pools, which synchronizes and so would hide a missing wait."""
    for value in (1, 2):
        test(value)


def slow_ones():
    """Pending work that keeps the GPU busy for milliseconds, far longer than the host takes to hand it over."""
    x = sr.materialize(sr.Array(np.ones(1 << 26), backend="cuda"))
    y = x
    for _ in range(100):
        y = sr.sin(y)
    return x + y * 0


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "float16", "float32", "float64", "complex64"])
def test_a_tensor_goes_both_ways_on_the_gpu(peer, dtype):
    values = np.arange(24).reshape(4, 6).astype(dtype)
    tensor = peer.upload(values)
    for theirs, expected in ((tensor, values), (tensor.T[1:, ::2], values.T[1:, ::2]), (tensor[:0], values[:0])):
        ours = sr.from_dlpack(theirs, copy=False)
        assert (sr.backend(ours), sr.digest(ours)) == ("cuda", sr.digest(sr.from_numpy(expected)))
        back = peer.download(peer.from_dlpack(ours))
        assert (back.dtype, back.shape, back.tolist()) == (expected.dtype, expected.shape, expected.tolist())


def test_memory_is_shared_unless_a_copy_is_asked_for(peer):
    tensor = peer.upload(np.arange(8.0))
    with sr.explain() as report:
        assert peer.address(peer.from_dlpack(sr.Array(tensor, copy=False))) == peer.address(tensor)
    assert (report.bytes_to_host, report.bytes_to_backend, report.bytes_allocated) == (0, 0, 0)
    copied = sr.from_dlpack(tensor)
    tensor += 1
    peer.synchronize()
    assert copied[0] == 0
    assert sr.backend(sr.from_dlpack(tensor, backend="cpu")) == "cpu"
    assert np.from_dlpack(copied, device="cpu").tolist() == list(range(8))


def test_we_wait_for_the_lenders_stream(peer, stream):
    def test(value):
        tensor = peer.upload(np.zeros(ITEMS, np.int64))
        peer.synchronize()
        peer.delay()
        tensor += value
        assert sr.sum(sr.from_dlpack(tensor, copy=False)) == value * ITEMS

    twice(test)


def test_the_borrowers_stream_waits_for_us(peer, stream):
    def test(value):
        tensor = peer.from_dlpack(slow_ones() * value)
        assert float(tensor[-1000:].sum()) == value * 1000

    twice(test)


def test_lent_memory_is_not_reused_while_the_borrower_reads_it(peer, stream):
    def test(value):
        source = sr.materialize(sr.Array(np.full(ITEMS, value), backend="cuda"))
        tensor = peer.from_dlpack(source * 1000)
        peer.delay()
        total = tensor.sum()
        del tensor
        sr.materialize([source * 0 for _ in range(4)])
        assert int(total) == value * 1000 * ITEMS

    twice(test)


def test_borrowed_memory_is_not_given_back_while_we_read_it(peer, stream):
    def test(value):
        tensor, zeros = peer.upload(np.full(ITEMS, value)), peer.upload(np.zeros(ITEMS, np.int64))
        pending, busy = sr.from_dlpack(tensor, copy=False) + 1, slow_ones()
        del tensor
        # A stream of -1 launches the work and waits for nothing.
        capsules = [array.__dlpack__(stream=-1) for array in (busy, pending)]
        reusers = [zeros * 0 for _ in range(4)]
        assert sr.sum(pending) == (value + 1) * ITEMS
        del capsules, reusers

    twice(test)


def test_loans_leave_device_memory_flat(peer):
    x = sr.materialize(sr.Array(np.arange(1000.0), backend="cuda"))
    gc.collect()
    before = sr.memory_use("cuda").in_use
    for _ in range(1000):
        sr.sum(sr.from_dlpack(peer.from_dlpack(x + 1), copy=False))
    assert sr.memory_use("cuda").in_use == before


@pytest.mark.parametrize("compiling", ["never", "always"])
def test_jobs_that_are_launched_in_slices_give_the_bits_of_the_cpu(compiling):
    code = """
        import numpy as np, serrate as sr
        counts = np.random.default_rng(1).poisson(50, 3_000_000)
        counts[1_000_000] = 70_000_000
        values = np.random.default_rng(2).random(counts.sum(), np.float32)
        def digests(backend):
            x = sr.unflatten(sr.Array(values, backend=backend), sr.Array(counts, backend=backend))
            def long():
                y = x + sr.local_index(x)
                for _ in range(40):
                    y = y * 0.5 + x
                return y
            results = (
                long(), sr.sum(long(), axis=1), sr.argmax(long(), axis=1), long()[x > 0.9],
                sr.cumsum(sr.values_astype(long(), "int64"), axis=None), sr.histogram(long(), bins=50, range=(0, 2)),
            )
            return [sr.digest(result) for result in results]
        print(digests("cuda") == digests("cpu"))
    """
    assert run_python(code, env={"SERRATE_CUDA_COMPILE": compiling}).stdout == "True\n"


def test_ten_thousand_queries_leave_the_drivers_free_memory_flat():
    code = """
        import ctypes, numpy as np, serrate as sr
        driver, free, total = ctypes.CDLL("libcuda.so.1"), ctypes.c_size_t(), ctypes.c_size_t()
        random = np.random.default_rng(1)
        counts = random.poisson(4, 200_000)
        x = sr.unflatten(sr.Array(random.random(counts.sum())), sr.Array(counts))
        queries = [
            "a, b = unzip(combinations(x, 2))\\nhistogram((a + b)[a > b], bins=20, range=(0, 2), weights=0.1)",
            "sum(x[argsort(x)[:, :2]], axis=1)[num(x) > 1]",
            "searchsorted(unique(x, axis=None), cumsum(x))",
        ]
        for number in range(1, 10_001):
            sr.materialize(sr.query(queries[number % 3], x=x[: random.integers(1, len(x)) if number > 3 else None]))
            if number % 1000 == 0:
                assert driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
                print(total.value - free.value)
    """
    used = run_python(code, env={"SERRATE_BACKEND": "cuda"}).stdout.split()
    print("Bytes in use after each thousand:", *used)
    assert max(map(int, used)) == int(used[0])


def test_a_second_device_works_and_leaves_the_first_unstarted(two_gpus):
    code = """
        import ctypes, numpy as np, serrate as sr
        def has_started_the_first():
            driver, flags, active = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint(), ctypes.c_int()
            assert driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active)) == 0
            return bool(active.value)
        # Large enough for several threads to copy it.
        values = np.random.default_rng(1).random((1 << 20, 32))
        def run(x):
            return sr.digest(sr.sort(x[x > 0.1] * 2))
        second = sr.Array(values, backend="cuda:1")
        assert run(second) == run(sr.Array(values, backend="cpu"))
        assert sr.memory_use("cuda:1").in_use >= values.nbytes
        print(next(backend.usable for backend in sr.backends() if backend.name == "cuda"), has_started_the_first())
        assert run(sr.to_backend(second, "cuda:0")) == run(second)
        print(has_started_the_first())
    """
    assert run_python(code, env=two_gpus).stdout == "True False\nTrue\n"


def test_exit_is_clean_with_live_arrays_and_loans(peer):
    code = """
        import builtins, importlib, sys
        import numpy as np, serrate as sr
        peer = importlib.import_module(sys.argv[1])
        x = sr.materialize(sr.Array(np.arange(1e6), backend="cuda") * 2)
        lent = peer.from_dlpack(x + 1)
        builtins.kept = [x, x + 1, lent, sr.from_dlpack(lent * 2, copy=False), x.__dlpack__()]
        builtins.kept.append(builtins.kept)
    """
    done = run_python(code, type(peer).__name__.lower().removeprefix("py"))
    assert done.stderr == ""


def test_a_forked_child_gets_an_error_from_the_gpu_and_can_use_the_cpu():
    done = run_python("""
        import os, signal, numpy as np, serrate as sr
        x = sr.materialize(sr.Array(np.arange(1e6), backend="cuda") * 2)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            try:
                sr.sum(x)
            except sr.BackendError as error:
                print(error)
            del x
            print(sr.sum(sr.Array([1, 2])), flush=True)
            os._exit(0)
        print(os.waitpid(child, 0)[1], sr.max(x))
    """)
    assert done.stdout.endswith('needs "spawn")\n3\n0 1999998.0\n')


def test_the_cuda_example_of_spans_runs(serrate):
    output = subprocess.check_output([serrate.prefix / "bin/serrate-spans-example"], text=True)
    assert output == "sums: 75 0 25\nthe jets are the vector itself\n"
