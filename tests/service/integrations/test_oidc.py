"""Tokens from an OpenID provider, the projects that they give, and keys and tokens that expire."""

import hmac
import socket
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.utils import base64url_encode

import rlyard
from answers import problem
from identity import IdentityProvider
from protocols import RefusedError
from rlyard_api.server import ApiServer
from rlyard_api.service.oidc import provider as fetching
from rlyard_api.service.oidc.groups import GroupMapping
from rlyard_schemas.errors import RefusalError
from rlyard_schemas.records.keys import KeyRequest
from rlyard_store import keys
from rlyard_store.settings import Settings, SetupError
from rows import bearer, submit, transact

SPEC = {"algorithm": "a2c", "env": "CartPole-v1"}
GROUPS = """
    staff=*:read; /ml/platform admins=*:admin
    CN=Robots,OU=Teams=robots:read,write; urn:team:grid=réseau 电网:admin
"""
ROBOTS, GRID = "CN=Robots,OU=Teams", "urn:team:grid"


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(fetching, "_PAUSE_SECONDS", 0.05)
    with IdentityProvider(monkeypatch) as running:
        yield running


@pytest.fixture
def limits(provider, request):
    return provider.settings(GROUPS) | getattr(request, "param", {})


def using(via, token, project=None):
    via.headers = {"Authorization": f"Bearer {token}"}
    via.headers |= {"Rlyard-Project": quote(project)} if project else {}
    return via


def refusal(via, operation="list_jobs", **fields):
    with pytest.raises(RefusedError) as refused:
        via.call(operation, **fields)
    return str(refused.value)


def signed_with_the_public_key(provider, token):
    """PyJWT refuses to make one."""
    header = base64url_encode(b'{"alg":"HS256","kid":"%s"}' % provider.key.thumbprint().encode())
    signed = b".".join([header, token.split(".")[1].encode()])
    signature = hmac.digest(provider.key.as_pem(is_private=False), signed, "sha256")
    return (signed + b"." + base64url_encode(signature)).decode()


def test_only_a_genuine_token_or_a_key_gets_in(via, provider, store):
    assert "unauthenticated: This service needs a key" in refusal(via)
    good = provider.token("user-1", groups=[ROBOTS, *(f"{n:036}" for n in range(400))])
    job = using(via, good).call("create_job", spec=SPEC)
    assert (job["project"], job["created_by"]) == ("robots", "user-1")

    other_key = rsa.generate_private_key(65537, 2048)
    bad = [
        ("expired at 2001-09-09 01:46:40 UTC", provider.altered(good, exp=10**9)),
        ("not yet valid", provider.altered(good, nbf=time.time() + 3600)),
        (f"but '{provider.url}/other'", provider.altered(good, iss=f"{provider.url}/other")),
        (
            "not rlyard-api or dashboard, but ['other']",
            provider.token("user-1", "other", groups=[ROBOTS]),
        ),
        ("none of the provider's keys", provider.altered(good, other_key)),
        ("none of the provider's keys", provider.altered(good, other_key, key_id="other")),
        ("none of", provider.altered(good, ec.generate_private_key(ec.SECP256R1()), "ES256")),
        ("signed with a private key", provider.altered(good, algorithm="none")),
        ("signed with a private key", signed_with_the_public_key(provider, good)),
        *((f"no `{c}` claim", provider.altered(good, **{c: None})) for c in ("exp", "sub", "aud")),
        ("not a time", provider.altered(good, exp="never")),
        ("printable", provider.altered(good, sub="a\0b")),
        ("not a signed token", "a.b.c"),
    ]
    for words, token in bad:
        said = refusal(using(via, token))
        assert said.startswith("unauthenticated"), said
        assert words in said
    for words, groups in {"none of its groups (sales)": ["sales"], "claim `groups`": None}.items():
        said = refusal(using(via, provider.altered(good, groups=groups)))
        assert said.startswith("forbidden: The token of user-1 is valid"), said
        assert words in said

    via.headers = bearer(store, "read")
    assert len(via.call("list_jobs")["jobs"]) == 1


def test_a_new_signing_key_is_fetched_and_an_outage_stops_only_unknown_ones(via, provider, store):
    old = provider.token("user-1", groups=["staff"])
    using(via, old).call("list_jobs")
    provider.rotate()
    new = provider.token("user-1", groups=["staff"])
    using(via, new).call("list_jobs")
    assert "none of the provider's keys" in refusal(using(via, old))

    provider.rotate()
    newest = provider.token("user-1", groups=["staff"])
    provider.is_down = True
    assert refusal(using(via, newest)).startswith("unavailable: The OpenID provider")
    using(via, new).call("list_jobs")
    with ApiServer(store, "127.0.0.1", 0) as started:
        key = bearer(store, "read")["Authorization"].split()[1]
        assert list(rlyard.Client(started.url, key).jobs()) == []
        with pytest.raises(rlyard.UnavailableError):
            list(rlyard.Client(started.url, newest, retries=0).jobs())
        provider.is_down = False
        assert list(rlyard.Client(started.url, newest).jobs()) == []


def test_unknown_keys_neither_hammer_the_provider_nor_hold_up_others(http, provider, monkeypatch):
    def status(token):
        return http.get("/v1/jobs", headers={"Authorization": f"Bearer {token}"}).status_code

    monkeypatch.setattr(fetching, "_TIMEOUT_SECONDS", 100)
    good = provider.altered(provider.token("user-1", groups=["staff"]))
    assert status(good) == 200
    junk = [provider.altered(good, key_id=f"unknown-{n}") for n in range(50)]
    provider.requests.clear()
    provider.answering.clear()
    with ThreadPoolExecutor(len(junk)) as pool:
        answers = (each.result() for each in as_completed([pool.submit(status, t) for t in junk]))
        assert set(islice(answers, len(junk) - fetching._MOST_WAITING)) == {503}
        assert status(good) == 200
        provider.answering.set()
        assert set(answers) == {401}
    assert provider.requests.count("/jwks") <= 2


def test_scopes_hold_only_in_their_own_project(via, provider, store):
    grid, other = submit(store, project="réseau 电网"), submit(store, project="other")
    token = provider.token("user-1", groups=[GRID, ROBOTS])
    code = SPEC | {"env": "own_module:Env-v0"}

    assert using(via, token).call("create_job", spec=SPEC)["project"] == "robots"
    assert "group with the code scope" in refusal(via, "create_job", spec=code)
    switch = "To switch to project réseau 电网, use the header `Rlyard-Project`"
    assert switch in refusal(via, "create_job", spec=SPEC | {"project": grid.project})
    assert switch in refusal(via, "cancel_job", job_id=grid.id)

    assert using(via, token, grid.project).call("create_job", spec=code)["project"] == grid.project
    assert refusal(via, "create_job", spec=code | {"project": "robots"}).startswith("forbidden")
    for project in ("other", "*"):
        assert "forbidden: Your groups give you only" in refusal(using(via, token, project))

    token = provider.token("user-1", groups=[GRID, "staff"])
    for project in ("other", "*"):
        assert using(via, token, project).call("get_job", job_id=other.id)
        assert "write scope" in refusal(via, "cancel_job", job_id=other.id)


def test_a_caller_learns_its_projects_and_starts_where_it_can_do_most(api, provider, monkeypatch):
    def current(*groups, **options):
        token = provider.token("user-1", groups=groups, name="Test User")
        with rlyard.Client(api.url, token, **options) as client:
            return client.keys.current()

    found = current("staff", ROBOTS)
    assert (found.subject, found.display_name, found.key_id) == ("user-1", "Test User", None)
    assert found.project == "robots"
    offered = {each.project: each.scopes for each in found.projects}
    assert offered == {None: ["read"], "robots": ["read", "write"]}
    assert current(ROBOTS, "/ml/platform admins").project is None
    assert current("staff", ROBOTS, project="*").project is None
    monkeypatch.setenv("RLYARD_PROJECT", "réseau 电网")
    assert "admin" in current(ROBOTS, GRID).scopes


@pytest.mark.parametrize("kind", ["key", "token"])
def test_a_stream_ends_when_its_key_or_token_expires(via, provider, store, kind):
    job, lasting = submit(store), provider.token("user-1", groups=["staff"])

    def open_stream(seconds):
        if kind == "key":
            request = KeyRequest(name="brief", expires_at=f"{seconds}s")
            secret = transact(store, keys.create, request).key
        else:
            secret = provider.altered(lasting, exp=time.time() + seconds)
        with suppress(RefusedError):  # On a busy machine, it may expire first.
            next(updates := using(via, secret).watch(job.id))
            return updates

    updates = next(filter(None, map(open_stream, (0.5, 2, 8, 32))))
    with suppress(RefusedError):  # Only gRPC can say why.
        assert "end" not in [each[0] for each in updates]
    assert f"unauthenticated: This {kind} expired at" in refusal(via)


def test_the_client_takes_up_a_fresh_token(api, provider, tmp_path, monkeypatch):
    tokens = [provider.token(subject, groups=["staff"]) for subject in ("first", "second")]
    monkeypatch.setenv("RLYARD_API_KEY_FILE", str(file := tmp_path / "token"))
    with rlyard.Client(api.url, iter(tokens).__next__) as client:
        assert [client.keys.current().subject for _ in tokens] == ["first", "second"]
    with rlyard.Client(api.url) as client:
        with pytest.raises(rlyard.RlyardError, match="RLYARD_API_KEY_FILE"):
            client.keys.current()
        for text, subject in ((tokens[0], "first"), ("", "first"), (tokens[1], "second")):
            file.write_text(f"{text}\n")
            assert client.keys.current().subject == subject


@pytest.mark.parametrize("limits", [{"max_requests_per_second": 0.01}], indirect=True)
def test_each_subject_has_one_rate_whatever_its_token(rest, provider):
    first = provider.token("user-1", groups=["staff"])
    using(rest, first).call("list_jobs")
    assert refusal(using(rest, provider.altered(first, jti="2"))).startswith("rate_limited")
    using(rest, provider.token("user-2", groups=["staff"])).call("list_jobs")


@pytest.mark.parametrize("limits", [{}, {"oidc_client_secret": None}], indirect=True)
def test_a_code_is_redeemed_at_any_replica_but_only_by_the_attempt_that_asked(
    http, provider, store, monkeypatch
):
    def finish(**changes):
        where = {"redirect_uri": "http://127.0.0.1/rlyard/"}
        attempt = http.post("/sign-in/start", json=where).json()
        back = http.post(attempt["url"], data={"sub": "user-1"}).headers["location"]
        code = dict(parse_qsl(urlsplit(back).query))["code"]
        fields = where | {"code": code, "nonce": attempt["nonce"], "verifier": attempt["verifier"]}
        return http.post(f"{replica.url}/sign-in/finish", json=fields | changes)

    method = "client_secret_basic" if store.settings.oidc_client_secret else "none"
    grant = "oidc_provider_mock._app.AuthorizationCodeGrant"
    monkeypatch.setattr(f"{grant}.TOKEN_ENDPOINT_AUTH_METHODS", [method])
    provider.add_user("user-1", groups=["staff"])
    with ApiServer(store, "127.0.0.1", 0) as replica:
        assert "Wrong verifier" in problem(finish(verifier="x"), 401, "unauthenticated")["detail"]
        assert "another attempt" in problem(finish(nonce="x"), 401, "unauthenticated")["detail"]
        token = finish().json()["id_token"]
    assert rlyard.Client(str(http.base_url), token).keys.current().subject == "user-1"


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["a"]}}),
        ("https://example.com/groups", {"https://example.com/groups": "a"}),
        ("access.my.app.roles", {"access": {"my": 1, "my.app": {"roles": {"a": {}}}}}),
    ],
)
def test_groups_are_found_in_nested_and_dotted_claims(claim, claims):
    assert GroupMapping("a=p:Read, write;", claim).grants(claims) == {"p": {"read", "write"}}


@pytest.mark.parametrize(
    ("claim", "claims", "words"),
    [
        ("email", {"email": "a", "email_verified": False}, "not verified its address"),
        ("email", {"email": "a", "email_verified": "false"}, "not verified its address"),
        ("groups", {"_claim_names": {"groups": "src1"}}, "too many"),
        ("groups", {"hasgroups": True}, "too many"),
    ],
)
def test_a_claim_that_is_unverified_or_left_out_gives_nothing(claim, claims, words):
    mapping = GroupMapping("a=p:read", claim)
    assert mapping.grants({claim: "a", "email_verified": True}) == {"p": {"read"}}
    with pytest.raises(RefusalError, match=words):
        mapping.grants({"sub": "user-1", **claims})


@pytest.mark.parametrize("limits", [{"oidc_groups": "", "oidc_client_id": ""}], indirect=True)
def test_with_no_rules_keys_work_and_a_token_is_told_its_groups(rest, provider, store):
    said = refusal(using(rest, provider.token("user-1", groups=["staff"])))
    assert said.startswith("forbidden")
    assert "RLYARD_OIDC_GROUPS has none of its groups (staff)" in said
    rest.headers = bearer(store, "read")
    assert rest.call("list_jobs")["jobs"] == []


def test_documents_and_tokens_are_taken_in_the_shapes_of_real_providers(provider, store):
    def with_other_keys(published):
        [key] = published["keys"]
        for_encryption = key | {"use": "enc", "alg": "RSA-OAEP"}  # Keycloak's.
        unreadable = [{"kty": "RSA", "n": "AA", "e": "AA"}, {"kty": "AKP", "alg": "ML-DSA-44"}]
        bare = {name: key[name] for name in ("kty", "kid", "n", "e")} | {"x5t": "x"}  # Entra ID's.
        return {"keys": [for_encryption, *unreadable, bare]}

    provider.rewrites["/jwks"] = with_other_keys
    slashed = {"issuer": f"{provider.url}/"}  # Auth0's.
    provider.rewrites["/.well-known/openid-configuration"] = lambda found: found | slashed
    token = provider.token("user-1", groups=["staff"])
    shapes = [
        {"sub": "auth0|1", "iss": slashed["issuer"], "aud": ["rlyard-api", "userinfo"]},
        {"sub": "user@example.com", "aud": "rlyard-api", "scp": ["openid"], "ver": 1},  # Okta's.
        {"sub": "CgExEgVsb2NhbA", "aud": ["account", "rlyard-api"], "azp": "other", "nbf": 0},
    ]
    with ApiServer(store, "127.0.0.1", 0) as api:
        for shape in shapes:
            with rlyard.Client(api.url, provider.altered(token, **shape)) as client:
                assert client.keys.current().subject == shape["sub"]


def test_only_google_may_name_itself_without_a_scheme():
    assert fetching.Provider(fetching.GOOGLE).is_named("accounts.google.com")
    other = fetching.Provider("https://id.invalid")
    assert not any(map(other.is_named, ("id.invalid", "accounts.google.com")))


def test_a_long_token_may_arrive_in_parts(api, http, provider):
    token = provider.token("user-1", groups=["staff", *(f"{n:036}" for n in range(400))])
    head = f"GET /v1/caller HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}"
    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port)) as connection:
        connection.sendall(head.encode())
        http.get("/healthz").raise_for_status()  # By its answer, the first part has been read.
        connection.sendall(b"\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 200"


def test_a_mistake_in_the_settings_stops_the_start(store, limits, home):
    mistakes = [
        ("oidc_issuer", "http://id.invalid", "must be an https:// URL"),
        ("oidc_issuer", "", "need RLYARD_OIDC_ISSUER"),
        ("oidc_audience", "", "needs RLYARD_OIDC_AUDIENCE"),
        ("oidc_groups", "team=robots", "`team=robots`, which is not one rule"),
        ("oidc_groups", "a=p:read, b=q:admin", "not one rule"),
        ("oidc_groups", "a=p:amdin", "did you mean admin?"),
    ]
    for name, value, words in mistakes:
        settings = Settings(home=home, **limits | {name: value})
        with pytest.raises(SetupError, match=words):
            ApiServer(replace(store, settings=settings), "127.0.0.1", 0)
