"""Reads tensors from npy, GGUF and safetensors files, which a case can name as the data of its operands.

The readers of headers load no numpy, and check every size before they use it, as a file may be damaged.

    np.save("weights.npy", np.ones((4, 8), np.float16))
    lookup.describe(Path("weights.npy"))               # ((4, 8), "f16")
    contents.read(Path("weights.npy"), None).values()  # an f32 array of [1, 4, 8]

    operand.py      says what a tensor or a module holds, and which files it comes from
    lookup.py       recognizes a file, finds a tensor in it, and words the errors
    contents.py     maps a tensor's bytes and decodes the rows that are asked for
    checkpoints/    reads modules of quantized checkpoints, which lie in several tensors and files
    expert_ids.py   reads the ids of a routing, and checks them
    entry.py        defines what the three readers below return and raise
    npy.py          reads the header of an npy file
    gguf.py         reads the header of a GGUF file
    safetensors.py  reads the header of a safetensors file
"""
