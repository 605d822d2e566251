"""Finds which of a target's features a SPIR-V module needs, by Vulkan's table of capabilities (in vk.xml)."""

from wdsl.base.errors import UnavailableError
from wdsl.hardware.vulkan.spirv import Module
from wdsl.model import Target

_NEEDING_NO_FEATURE = {0, 1, 50, 51, 4437, 5301, *range(4464, 4469)}
"""These are Matrix, Shader, ImageQuery, DerivativeControl, DeviceGroup, ShaderNonUniform and the float
controls."""

_CAPABILITIES = {
    "fp16": [9],
    "fp64": [10],
    "int64": [11],
    "int16": [22],
    "int8": [39],
    "subgroup_basic": [61],
    "subgroup_vote": [62],
    "subgroup_arithmetic": [63],
    "subgroup_ballot": [64],
    "subgroup_shuffle": [65],
    "subgroup_shuffle_relative": [66],
    "subgroup_clustered": [67],
    "subgroup_quad": [68],
    "f8": [4212],
    "coopmat_f8": [4213],
    "storage_16bit": [4433],
    "uniform_16bit": [4434],
    "storage_8bit": [4448],
    "uniform_8bit": [4449],
    "bf16": [5116],
    "bf16_dot": [5117],
    "coopmat_bf16": [5118],
    "memory_model": [5345],
    "memory_model_device_scope": [5346],
    "coopmat2_reductions": [5430],
    "coopmat2_conversions": [5431],
    "coopmat2_per_element": [5432],
    "coopmat2_tensor_addressing": [5433, 5439],
    "coopmat2_block_loads": [5434],
    "int_dot": [6016, 6017, 6018, 6019],
    "coopmat": [6022],
}
_FEATURES = {number: feature for feature, numbers in _CAPABILITIES.items() for number in numbers}
_NEWEST_SPIRV = (1, 6)


def features_of(module: Module) -> set[str]:
    features = {_FEATURES[number] for number in module.capabilities & _FEATURES.keys()}
    if module.sized_by_ids:
        features.add("maintenance4")
    if module.version == _NEWEST_SPIRV:
        features.add("vulkan_1_3")
    elif module.cooperative:  # From SPIR-V 1.6 on, subgroups are full unasked.
        features.add("full_subgroups")
    return features


def require_support(module: Module, name: str, target: Target) -> None:
    """Skip the case unless the target has all that the module needs.

    A driver need not check: it may crash, or compute something else.
    """
    if module.version > _NEWEST_SPIRV:
        raise UnavailableError(
            "{} is SPIR-V {}.{}, and Vulkan takes 1.6 at most".format(name, *module.version)
        )
    if unknown := sorted(module.capabilities - _FEATURES.keys() - _NEEDING_NO_FEATURE):
        among = f" (its extensions are {', '.join(module.extensions)})" if module.extensions else ""
        raise UnavailableError(
            f"{name} declares SPIR-V capability {', '.join(map(str, unknown))}, whose Vulkan feature wdsl "
            f"does not turn on{among}; `spirv-dis` names it"
        )
    if lacking := sorted(features_of(module).difference(target.features)):
        raise UnavailableError(f"{name} needs {', '.join(lacking)}, which {target.name} lacks")
