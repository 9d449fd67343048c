"""Plain data to and from the API's `Setting`, and the typed recipe as a mapping."""

from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf.message import Message

from floodprone.api.setting_pb2 import Setting, SettingList, SettingMap


def to_setting(value: Any) -> Setting:
    match value:
        case None:
            return Setting()
        case bool():
            return Setting(flag=value)
        case int():
            return Setting(integer=value)
        case float():
            return Setting(number=value)
        case str():
            return Setting(text=value)
        case Mapping():
            return Setting(map=to_setting_map(value))
    return Setting(list=SettingList(items=map(to_setting, value)))


def to_setting_map(values: Mapping[Any, Any]) -> SettingMap:
    return SettingMap(items={str(name): to_setting(value) for name, value in values.items()})


def plain(value: Any) -> Any:
    """A message as lists and dictionaries, with only the fields that are set.

    A protobuf map has no order, so its keys are sorted: the same request must give the same job.
    """
    if isinstance(value, Setting):
        return plain(getattr(value, kind)) if (kind := value.WhichOneof("kind")) else None
    if isinstance(value, SettingList | SettingMap):
        return plain(value.items)
    if isinstance(value, Message):
        return {field.name: plain(item) for field, item in value.ListFields()}
    if isinstance(value, Mapping):
        return {key: plain(value[key]) for key in sorted(value)}
    return (
        [plain(item) for item in value]
        if isinstance(value, Sequence) and not isinstance(value, str)
        else value
    )
