"""The changes to an OpenAPI document that would break a client of the earlier one.

A request may come to take more, and an answer to give more fields or more values of an enum.
"""

import math

_AT_LEAST = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_AT_MOST = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def breaking_changes(old, new):
    requests, answers = _Schemas(old, new, is_request=True), _Schemas(old, new, is_request=False)
    gone = old["components"]["schemas"].keys() - new["components"]["schemas"].keys()
    found = [f"the schema {name} is gone" for name in sorted(gone)]
    for path, operations in old["paths"].items():
        for method, before in operations.items():
            if after := new["paths"].get(path, {}).get(method):
                changes = [*_request(before, after, requests), *_answers(before, after, answers)]
            else:
                changes = ["is gone"]
            found += [f"{method.upper()} {path} {change}" for change in changes]
    return found


def _request(before, after, schemas):
    for key in ("operationId", "tags", "security"):
        if before.get(key) != after.get(key):
            yield f"has changed its {key}"
    old, new = ({p["name"]: p for p in each.get("parameters", [])} for each in (before, after))
    old["body"], new["body"] = before.get("requestBody", {}), after.get("requestBody", {})
    for name, parameter in new.items():
        if parameter.get("required") and not old.get(name, {}).get("required"):
            yield f"{name} has become required"
    yield from _contents(old.pop("body"), new["body"], "body", schemas)
    for name, parameter in old.items():
        if name not in new or new[name]["in"] != parameter["in"]:
            yield f"{name} is gone"
        elif new[name]["schema"].get("default") != parameter["schema"].get("default"):
            yield f"{name} has changed its default"
        else:
            yield from schemas.compare(parameter["schema"], new[name]["schema"], name)


def _answers(before, after, schemas):
    for status, answer in before["responses"].items():
        if status in after["responses"]:
            yield from _contents(answer, after["responses"][status], status, schemas)
        else:
            yield f"{status} is gone"


def _contents(before, after, place, schemas):
    for media_type, content in before.get("content", {}).items():
        if kept := after.get("content", {}).get(media_type):
            yield from schemas.compare(content["schema"], kept["schema"], place)
        else:
            yield f"{place} is no longer {media_type}"


class _Schemas:
    def __init__(self, old, new, is_request):
        self._old, self._new, self._is_request = old, new, is_request

    def compare(self, old, new, place):
        """Every form that one side may send must be one that the other side reads."""
        olds, news = list(_forms(old, self._old)), list(_forms(new, self._new))
        if self._is_request:
            trials = [[list(self._one(o, n, place)) for n in news if _fits(o, n)] for o in olds]
        else:
            trials = [[list(self._one(o, n, place)) for o in olds if _fits(n, o)] for n in news]
        for outcomes in trials:
            yield from min(outcomes, key=len, default=[f"{place} has changed its type"])

    def _one(self, old, new, place):
        if self._is_request:
            yield from _narrowings(old, new, place)
        elif lost := set(old.get("required", ())) - set(new.get("required", ())):
            yield f"{place} may lack {', '.join(sorted(lost))}"
        for name, field in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self.compare(field, new["properties"][name], f"{place}.{name}")
            else:
                yield f"{place}.{name} is gone"
        for before, after in zip(_members(old), _members(new), strict=False):
            yield from self.compare(before, after, f"{place}[]")


def _forms(schema, document):
    if "$ref" in schema:
        yield from _forms(
            document["components"]["schemas"][schema["$ref"].split("/")[-1]], document
        )
    elif choices := schema.get("anyOf") or schema.get("oneOf"):
        for choice in choices:
            yield from _forms(choice, document)
    else:
        yield schema


def _fits(sent, read):
    kinds = sent.get("type"), read.get("type")
    return kinds[1] in (None, kinds[0]) or kinds == ("integer", "number")


def _members(schema):
    """The schemas of a list's items, or of a mapping's values."""
    found = [schema.get("items"), schema.get("additionalProperties")]
    found += [*schema.get("prefixItems", ()), *schema.get("patternProperties", {}).values()]
    return [member for member in found if isinstance(member, dict)]


def _narrowings(old, new, place):
    if added := set(new.get("required", ())) - set(old.get("required", ())):
        yield f"{place} now requires {', '.join(sorted(added))}"
    before, after = ([s["const"]] if "const" in s else s.get("enum") for s in (old, new))
    if after is not None and (before is None or not set(before) <= set(after)):
        yield f"{place} takes fewer values"
    tighter = [key for key in _AT_LEAST if new.get(key, -math.inf) > old.get(key, -math.inf)]
    tighter += [key for key in _AT_MOST if new.get(key, math.inf) < old.get(key, math.inf)]
    tighter += ["pattern"] if new.get("pattern") not in (None, old.get("pattern")) else []
    if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
        tighter.append("set of fields")
    yield from (f"{place} has a tighter {key}" for key in tighter)
