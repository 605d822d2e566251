# The products that ggml's test-backend-ops times in perf mode, in every format.
# Formats with no kernel of wdsl's own are skipped on cpu; --backend ggml runs them.
wdsl 1

matmul ggml-perf {
  a = [
    f32, f16, bf16,
    q4_0, q4_1, q5_0, q5_1, q8_0, mxfp4, nvfp4,
    q2_K, q3_K, q4_K, q5_K, q6_K,
    iq1_s, iq1_m, iq2_xxs, iq2_xs, iq2_s, iq3_xxs, iq3_s, iq4_nl, iq4_xs,
    tq1_0, tq2_0,
  ]
  b     = f32
  shape = 4096 x [1, 2, 3, 4, 5, 8, 512] x 14336
}
