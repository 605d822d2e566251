# Our packed-tile micro-kernels against IREE's ukernels, on one thread. Needs the `iree` extra.
# Rows that this CPU cannot run are skipped, and their untested claims make the run exit 3.
# Without AVX-512, add --only same_tile/avx2.
wdsl 1

# A sample of a few milliseconds hides the 7 us that IREE's runtime takes to start one.
inner  = 10_000
rounds = 5

mmt4d same_tile {
  backend  = cpu(path = feature)
  baseline = iree(path = feature)
  expect speedup >= 1 where a == i8
  # In floats both sides can sit at the limit of the multiply units, where only noise parts them.
  expect speedup >= 1 within 3% where a != i8

  case avx2 {
    let feature = avx2
    case { a = f32; tile = 8x8x1 }
    case { a = i8;  tile = 8x8x2 }
  }
  case avx512 {
    case { a = f32; tile = 16x16x1; let feature = avx512 }
    case { a = i8;  tile = 16x16x2; let feature = [avx512, avx512_vnni] }
  }
  case avx512_bf16 { a = bf16; tile = 16x16x2; let feature = avx512_bf16 }
}

# IREE has no 16x16x4 tile for i8, and a baseline runs the same tile. So divide this row's rate by that of
# IREE's avx512_vnni row above: the aim is at least 1.7.
mmt4d wider_tile { a = i8; tile = 16x16x4; backend = cpu(path = avx512_vnni) }
