import os
import subprocess
import sys

import pytest

PROGRAM = """
import jax
from jaxcap.base.cache import use_compilation_cache
use_compilation_cache()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
print(jax.jit(jax.lax.neg)(2))
"""


@pytest.mark.slow
def test_a_cut_program_is_compiled_and_kept_again(tmp_path):
    def run():
        own = {"JAXCAP_CACHE": str(tmp_path), "JAX_COMPILATION_CACHE_DIR": ""}
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM], env=os.environ | own, capture_output=True, text=True
        )
        assert done.stdout == "-2\n"
        return done.stderr

    run()
    (file,) = tmp_path.glob("compiled/*neg*-cache")
    os.truncate(file, cut := file.stat().st_size // 2)
    assert run().splitlines() == ["The compiled program jit_neg is damaged, and is made again."]
    assert file.stat().st_size > cut
