"""The backend auto, and what a user learns of a GPU that cannot be used or cannot compile."""

import json
import shutil

import pytest
import serrate as sr
from conftest import run_python

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def chosen(name, **env):
    code = f"import serrate as sr; print(sr.backend(sr.Array([1], backend={name!r})))"
    return run_python(code, env=env).stdout.strip()


def cuda_row(serrate, **env):
    rows = json.loads(serrate.output("backends", "--format", "json", env=env))
    return next(row for row in rows if row["name"] == "cuda")


def test_auto_is_cpu_without_a_gpu_and_keeps_its_settings(serrate):
    assert chosen("auto", **NO_GPU) == chosen(None, SERRATE_BACKEND="auto", **NO_GPU) == "cpu"
    assert chosen("auto:1,threads=2,memory=1GB", **NO_GPU) == "cpu:threads=2,memory=1GB"
    done = serrate.run("query", "-e", "1", "--explain", "--backend", "auto", env=NO_GPU)
    assert done.stderr.split()[:2] == ["backend", "cpu"]


def test_auto_has_no_variants():
    with pytest.raises(sr.BackendError, match="name that plugin instead"):
        sr.Array([1], backend="auto:variant=avx2")


def test_auto_is_the_gpu_where_there_is_one(cuda):
    assert chosen("auto:memory=1GB") == "cuda:memory=1GB"


@pytest.mark.parametrize(("maker", "kind"), [("rocm", 10), ("cuda", 2)])
def test_a_kokkos_for_a_gpu_is_chosen_and_dlpack_names_that_gpu(serrate, maker, kind):
    env = {"SERRATE_PLUGIN_PATH": str(serrate.prefix / "tests/plugins/serrate_faulty.so"), **NO_GPU}
    env |= {"SERRATE_FAULTY_NAME": "kokkos", "SERRATE_FAULT": maker}
    code = """
    import os, numpy as np, serrate as sr
    sr.load_plugin(os.environ["SERRATE_PLUGIN_PATH"])
    x = sr.Array([1, 2], backend="auto")
    with sr.explain() as report:
        back = sr.from_dlpack(x, copy=False)
    print(x.__dlpack_device__(), sr.backend(back), report.bytes_allocated, back, np.from_dlpack(x, device="cpu"))
    print(sr.backend(sr.from_dlpack(x, backend="cpu")))
    """
    assert run_python(code, env=env).stdout == f"({kind}, 3) kokkos 0 [1, 2] [1 2]\ncpu\n"


def test_a_gpu_without_memory_pools_is_refused_and_auto_passes_it_by(cuda, serrate):
    env = {"SERRATE_PLUGIN_PATH": str(serrate.prefix / "lib/test/small_gpu.so"), "SMALL_GPU_LACKS_POOLS": "1"}
    assert "no memory pools" in cuda_row(serrate, **env)["detail"]
    assert chosen("auto", **env) == "cpu"


def test_backends_says_whether_kernels_are_compiled(cuda, serrate):
    row = cuda_row(serrate)
    assert (row["compiles"], row["compiler"][:6]) == (True, "NVRTC ")
    assert "interprets only: SERRATE_CUDA_COMPILE is never" in serrate.output(
        "backends", env={"SERRATE_CUDA_COMPILE": "never"}
    )
    assert "; compiles kernels with NVRTC" in next(row.detail for row in sr.backends() if row.name == "cuda")


def test_pips_nvrtc_is_offered_unless_the_user_names_another(tmp_path, monkeypatch):
    (folder := tmp_path / "nvidia/cu13/lib").mkdir(parents=True)
    code = "import os, sys; sys.path.insert(0, sys.argv[1]); import serrate; print(os.environ['SERRATE_NVRTC_PATH'])"
    assert run_python(code, tmp_path, env={"SERRATE_NVRTC_PATH": "/mine"}).stdout == "/mine\n"
    monkeypatch.delenv("SERRATE_NVRTC_PATH", raising=False)
    assert run_python(code, tmp_path).stdout.strip().split(":")[0] == str(folder)


def test_each_device_runs_compiled_kernels(cuda, two_gpus, serrate, tmp_path):
    if two_gpus:
        # A plugin looks for its compiler one folder up.
        (tmp_path / "plugins").mkdir()
        (tmp_path / "serrate-cuda-compiler").symlink_to(serrate.prefix / "lib/serrate/serrate-cuda-compiler")
        two_gpus = {"SERRATE_PLUGIN_PATH": shutil.copy(two_gpus["SERRATE_PLUGIN_PATH"], tmp_path / "plugins")}
    code = """
    import serrate as sr
    print(*(sr.Array([1, 2], backend=name) * 3 for name in ("cuda:1", "cuda", "cuda:1")))
    """
    assert run_python(code, env=two_gpus | {"SERRATE_CUDA_COMPILE": "always"}).stdout == "[3, 6] [3, 6] [3, 6]\n"
