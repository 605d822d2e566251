use "models/llama.wl"
use "missing-files.wl"

matmul bench {
  n      = 1
  a_data = file("weights.npy")
}
