# Your own CUDA kernel at two tile sizes, beside the bundled ones. Run it with --allow-code.
wdsl 1

matmul mine {
  shape    = 1000x500x2000
  a        = f16
  backend  = cuda(kernel = "cuda.toml", params(tile = [16, 32]))
  baseline = cuda
}
