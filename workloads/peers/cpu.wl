# Our CPU kernels beside the fastest peers, on the same threads. A limit without `on` is for any x86-64 CPU
# with AVX2. Each block's comment gives the goal for its geometric mean: with AVX2, and with AVX-512 VNNI.
#
#   python3 scripts/build_ggml.py .tools/ggml && export WDSL_GGML_LIB=$PWD/.tools/ggml
#   python3 scripts/build_ggml.py --ik-llama .tools/ik_llama
#   pip install ".[torch]"
#   unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
#   wdsl run workloads/peers/cpu.wl --allow-code
#
# ggml 1.0 and ik_llama.cpp each run repacked or not, whichever is faster.
wdsl 1

let ik_llama = ggml(lib = "../../.tools/ik_llama")

let legacy   = [q4_0, q4_1, q5_0, q5_1, q8_0, iq4_nl, mxfp4]
let grids    = [iq3_xxs, iq3_s, iq2_xxs, iq2_xs, iq2_s, iq1_s, iq1_m]
let mainline = [nvfp4, tq1_0, tq2_0, q2_0]

# Unless it repacks them, ik_llama.cpp rounds the `lossy` formats to 8 bits from 32 columns on, and gets the
# `faulty` ones wrong below that. With VNNI it always gets q8_0's code -128 wrong. Those cases are timed
# unverified; the ones beside ggml verify our side.
let lossless = [legacy, q4_K, q5_K, q1_0]
let lossy    = [q2_K, q3_K, q6_K, iq4_xs, grids]
let faulty   = [iq4_xs, iq3_xxs]

# Attention's projections in Qwen3 1.7B, Qwen2.5 1.5B and Qwen3 0.6B. Larger ones take too long to verify.
let prefill = [1024x488x2048, 1536x77x1536, 1024x300x1024]

backend = cpu
rounds  = 1
reps    = until(time = 40ms, min = 4)

# 1.6 and 2.4. With VNNI, the formats that wdsl can encode should also reach 80% of the i8 ceiling.
matmul prefill_ggml {
  shape    = prefill
  a        = [lossless, lossy, mainline]
  baseline = ggml
  expect speedup >= 1.2
  expect speedup >= 1.8 on "avx512_vnni"
}

# 1.2 and 1.8.
matmul prefill_ik {
  shape    = prefill
  baseline = ik_llama
  expect speedup >= 1
  expect speedup >= 1.3 on "avx512_vnni"

  case verified { a = [lossless]; where a != q8_0 }
  case unverified { a = [q8_0, lossy]; verify = off }
}

# 1.3 and 1.7, over each problem's lower speedup.
matmul few {
  shape = 1024 x [2, 8, 32] x 4096
  expect speedup >= 1
  expect speedup >= 1.1 on "avx512_vnni"

  case ggml { a = [lossless, lossy, mainline]; baseline = ggml }
  case ik {
    a        = [lossless, lossy]
    baseline = ik_llama
    let inexact = a == q8_0 or a in faulty or (a in lossy and n >= 32)

    case verified { where not inexact }
    case unverified { where inexact; verify = off }
  }
}

matmul decode {
  shape = 2048x1x4096
  cache = cold
  expect speedup >= 1

  case ggml { a = [lossless, lossy, mainline]; baseline = ggml }
  case ik {
    a        = [lossless, lossy]
    baseline = ik_llama
    let inexact = a == q8_0 or a in faulty

    case verified { where not inexact }
    case unverified { where inexact; verify = off }
  }
}

# The formats of 4 bits or more, beside a loop that only reads their bytes. `decode` verifies our side.
matmul read {
  shape    = 4096x1x14336
  a        = [legacy, q4_K, q5_K, q6_K, iq4_xs, nvfp4]
  cache    = cold
  baseline = cpu(kernel = "read.toml")
  verify   = off
  rounds   = 3
  reps     = until(noise = 0.5%, time = 80ms)
  expect speedup >= 0.9
}

# Both sides sort the slots and convert b on the clock.
matmul experts {
  n        = [1, 32, 512]
  cache    = cold
  baseline = ggml
  expect speedup >= 1.1 where n == 1
  expect speedup >= 1.3 where n == 32
  expect speedup >= 1.5 where n == 512
  expect speedup >= 1.2 on "avx512_vnni" where n == 1
  expect speedup >= 1.5 on "avx512_vnni" where n == 32
  expect speedup >= 2 on "avx512_vnni" where n == 512

  case qwen3   { m = 768;  k = 2048; a = q4_K;  experts = 128; used = 8 }
  case gpt-oss { m = 2880; k = 2880; a = mxfp4; experts = 32;  used = 4 }
}

# 1.05 with either. numpy's wheels multiply with OpenBLAS.
matmul dense {
  let size = 256..4096 times 2

  shape    = size x size x size
  a        = [f32, f64]
  baseline = numpy
  reps     = until(noise = 0.5%, min = 3, time = 400ms)
  warmup   = 20ms
  expect speedup >= 0.95
}

matmul narrow {
  shape    = 2048x2048x2048
  baseline = torch
  reps     = 2
  warmup   = 1
  expect speedup >= 1

  case { a = bf16; c = bf16 }
  case { a = i8 }
}
