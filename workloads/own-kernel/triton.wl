# Your own Triton kernel at two tile sizes, beside PyTorch's matmul. Run it with --allow-code.
wdsl 1

matmul mine {
  shape   = 2048x1000x4096
  a       = f16
  c       = f16
  backend = python(
    call = "triton_tiles.py:prepare", arrays = torch, device = cuda, params(tile_n = [64, 128]),
  )
  baseline = torch(device = cuda)
}
