"""The nouns that pass between the stages, as frozen data. The most used can be imported from here.

    case = wdsl.loads("matmul x { shape = 64x8x256; a = q4_K }").entries[0].case
    case.tensors["a"].storage_bytes    # 9216

What a file says:
    workload      the cases of a file, with their names and expectations
    case          the settings that every case has
    kinds/        each kind of block, with its own fields, rules and tensors
    fields        how a kind declares a field
    values        the values of expressions, before a field takes them
    backend       a backend with its options, and the table of backends
    data          where an operand's values come from
    routing       how tokens are dealt to experts
    tensors       the named arrays of a case, and how each lies in memory

What runs:
    target        one device, as a backend found it
    plan          every choice for running a case on a target, with its launches
    operands      the arrays of a call, and the contract of a backend

What comes of it:
    measurement   one round of one case
    record        a whole run, which is a published format
    record_file   reads and writes that format
"""

from wdsl.model.backend import ALL, Backend
from wdsl.model.kinds import KINDS, Case, Dot4, Matmul, Mmt4d
from wdsl.model.measurement import Check, Measurement
from wdsl.model.operands import Operands, Runnable, Timing
from wdsl.model.plan import Constants, Job, Launch, Plan, Row
from wdsl.model.record import Record, Result
from wdsl.model.target import Target
from wdsl.model.tensors import Tensor
from wdsl.model.workload import Entry, Workload
