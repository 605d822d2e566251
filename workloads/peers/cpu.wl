# Our CPU kernels beside the fastest peers, on the same threads. The limits are for a CPU with
# AVX-512 VNNI. WDSL_GGML_LIB must hold the ggml 1.0 of scripts/build_ggml.py, which runs repacked
# or not, whichever is faster. OPENBLAS_CORETYPE must be unset. scripts/peer_ratios.py takes the
# record and gives the geometric means.
wdsl 1

let headline = [q8_0, q6_K]
let others   = [q4_0, q4_1, q5_0, q5_1, q2_K, q3_K, q4_K, q5_K, iq4_nl, iq4_xs, mxfp4]

backend  = cpu
baseline = ggml

matmul prefill {
  a = [headline, others]
  expect speedup >= 2

  case hot { shape = 4096x488x4096; expect speedup >= 5 where a in headline }
  case other { shape = [1536x77x8960, 5120x300x2048] }
}

# Geometric mean: 2.
matmul llama {
  a = [q4_K, q8_0]
  n = [8, 32, 128]
  expect speedup >= 1

  case attn_q_o    { m = 4096;   k = 4096 }
  case attn_k_v    { m = 1024;   k = 4096 }
  case ffn_gate_up { m = 14336;  k = 4096 }
  case ffn_down    { m = 4096;   k = 14336 }
  case output      { m = 128256; k = 4096 }
}

# q8_0, q6_K and q4_K: 85% of the bandwidth that `wdsl devices --peak` measures.
matmul decode {
  shape = 4096x1x14336
  a     = [headline, others]
  cache = cold
  expect speedup >= 1
}

# Geometric mean: 1.
matmul dense {
  let size = 256..4096 times 2

  shape    = size x size x size
  a        = [f32, f64]
  layout   = [nn, nt, tn, tt]
  baseline = numpy
  expect speedup >= 0.9
}

# 70% of the ceiling that `wdsl devices --peak` measures.
matmul narrow {
  shape    = 2048x2048x2048
  a        = [bf16, i8]
  baseline = mkl
  expect speedup > 1
}
