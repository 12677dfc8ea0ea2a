"""The messages of Unity's protocol API-4, built for whichever protobuf is installed."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

VERSION = "API-4"
PACKAGE = "communicator_objects"
SERVICE = f"{PACKAGE}.UnityToExternal"
OK, CLOSING = 200, 400

ENUMS = {
    "CommandProto": ["STEP", "RESET", "QUIT"],
    "SpaceTypeProto": ["discrete", "continuous"],
    "BrainTypeProto": ["Player", "Heuristic", "External", "Internal"],
}
# "number name type"; type[] is repeated, and type{} is a map with string keys.
MESSAGES = {
    "Header": "1 status int32, 2 message string",
    "UnityMessage": "1 header Header, 2 unity_output UnityOutput, 3 unity_input UnityInput",
    "UnityInput": """1 rl_input UnityRLInput, 2 rl_initialization_input UnityRLInitializationInput,
        3 custom_data_input int32""",
    "UnityOutput": """1 rl_output UnityRLOutput,
        2 rl_initialization_output UnityRLInitializationOutput, 3 custom_data_output string""",
    "UnityRLInitializationInput": "1 seed int32",
    "UnityRLInitializationOutput": """1 name string, 2 version string, 3 log_path string,
        5 brain_parameters BrainParametersProto[],
        6 environment_parameters EnvironmentParametersProto""",
    "BrainParametersProto": """1 vector_observation_size int32,
        2 num_stacked_vector_observations int32, 3 vector_action_size int32,
        4 camera_resolutions ResolutionProto[], 5 vector_action_descriptions string[],
        6 vector_action_space_type SpaceTypeProto, 7 vector_observation_space_type SpaceTypeProto,
        8 brain_name string, 9 brain_type BrainTypeProto""",
    "ResolutionProto": "1 width int32, 2 height int32, 3 gray_scale bool",
    "EnvironmentParametersProto": "1 float_parameters float{}",
    "UnityRLInput": """1 agent_actions UnityRLInput.ListAgentActionProto{},
        2 environment_parameters EnvironmentParametersProto, 3 is_training bool,
        4 command CommandProto""",
    "UnityRLInput.ListAgentActionProto": "1 value AgentActionProto[]",
    "AgentActionProto": "1 vector_actions float[], 2 text_actions string, 3 memories float[]",
    "UnityRLOutput": "1 global_done bool, 2 agentInfos UnityRLOutput.ListAgentInfoProto{}",
    "UnityRLOutput.ListAgentInfoProto": "1 value AgentInfoProto[]",
    "AgentInfoProto": """1 stacked_vector_observation float[], 2 visual_observations bytes[],
        3 text_observation string, 4 stored_vector_actions float[], 5 stored_text_actions string,
        6 memories float[], 7 reward float, 8 done bool, 9 max_step_reached bool, 10 id int32""",
}


@cache
def classes() -> dict[str, Any]:
    """Each top-level message's class, by name."""
    file = descriptor_pb2.FileDescriptorProto(name="api4.proto", package=PACKAGE, syntax="proto3")
    for name, values in ENUMS.items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values):
            enum.value.add(name=value, number=number)
    built: dict[str, Any] = {}
    for name, fields in MESSAGES.items():
        outer, _, inner = name.rpartition(".")
        built[name] = (built[outer].nested_type if outer else file.message_type).add(name=inner)
        for field in fields.split(","):
            _add_field(built[name], *field.split())
    described = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    found = described.message_types_by_name.items()
    return {name: message_factory.GetMessageClass(message) for name, message in found}


def _add_field(message: Any, number: str, name: str, kind: str) -> None:
    field = message.field.add(name=name, number=int(number))
    field.label = field.LABEL_REPEATED if kind.endswith(("[]", "{}")) else field.LABEL_OPTIONAL
    plain = kind.rstrip("[]{}")
    if kind.endswith("{}"):
        words = "".join(word[0].upper() + word[1:] for word in name.split("_"))
        entry = message.nested_type.add(name=f"{words}Entry")
        entry.options.map_entry = True
        _add_field(entry, "1", "key", "string")
        _add_field(entry, "2", "value", plain)
        field.type, field.type_name = field.TYPE_MESSAGE, f".{PACKAGE}.{message.name}.{entry.name}"
    elif plain in ENUMS or plain in MESSAGES:
        field.type = field.TYPE_ENUM if plain in ENUMS else field.TYPE_MESSAGE
        field.type_name = f".{PACKAGE}.{plain}"
    else:
        field.type = getattr(field, f"TYPE_{plain.upper()}")
