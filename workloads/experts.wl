# The expert layers of gpt-oss-20b and Qwen3-30B-A3B, weighted by their calls in one forward pass.
# Real prompts favour some experts, about as `skewed(2)` does.
wdsl 1

n       = [1, 32, 512]
routing = [random, skewed(2)]
cache   = cold

matmul gpt-oss-20b {
  let layers = 24

  a       = mxfp4
  experts = 32
  used    = 4
  bias    = true

  case gate_up { m = 2880; k = 2880; calls = 2 * layers }
  case down { m = 2880; k = 2880; b_per = slot; calls = layers }
}

matmul qwen3-30b-a3b {
  let layers = 48

  a       = q4_K
  experts = 128
  used    = 8

  case gate_up { m = 768; k = 2048; calls = 2 * layers }
  case down { m = 2048; k = 768; b_per = slot; calls = layers }
}
