"""An OpenID provider on loopback, which a test can take down or make change its key."""

import hashlib
import logging
import threading
import time
from base64 import urlsafe_b64encode
from urllib.parse import parse_qsl, urlsplit

import flask
import httpx
import jwt
import oidc_provider_mock
from werkzeug.serving import make_server

CLIENT = "dashboard"
AUDIENCE = "rlyard-api"
_CALLBACK = "http://127.0.0.1/unused"


class IdentityProvider:
    """oidc-provider-mock, with habits of real ones added, such as PKCE and ID tokens on renewal."""

    def __init__(self, monkeypatch):
        monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        monkeypatch.setattr(logging.getLogger("werkzeug"), "disabled", True)
        self.requests, self.is_down, self.renews = [], False, True
        self.rewrites = {}  # From a path to a function that changes its JSON.
        self.answering = threading.Event()
        self.answering.set()
        self._challenges = {}
        app = oidc_provider_mock.app()
        app.wsgi_app = app.wsgi_app.app  # Without Werkzeug's debugger.
        app.before_request(self._before)
        app.after_request(self._after)
        self._server = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._http = httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=60)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        self._http.get("/jwks").raise_for_status()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._http.close()
        self._server.shutdown()
        self._server.server_close()

    def settings(self, groups):
        names = {"issuer": self.url, "audience": AUDIENCE, "groups": groups, "client_id": CLIENT}
        return {f"oidc_{name}": value for name, value in names.items()} | {
            "oidc_client_secret": "s"
        }

    def add_user(self, subject, **claims):
        self._http.put(f"/users/{subject}", json=claims).raise_for_status()

    def token(self, subject, client=AUDIENCE, **claims):
        """As the provider issues it, by the authorization code flow."""
        self.add_user(subject, **claims)
        query = {"client_id": client, "redirect_uri": _CALLBACK}
        asked = query | {"response_type": "code", "scope": "openid profile"}
        sent_back = self._http.post("/oauth2/authorize", params=asked, data={"sub": subject})
        form = {"grant_type": "authorization_code", "code": _code_in(sent_back)}
        form |= {"redirect_uri": _CALLBACK}
        return self._http.post("/oauth2/token", data=form, auth=(client, "s")).json()["id_token"]

    def altered(self, token, key=None, algorithm="RS256", key_id=None, **changes):
        """The token with other claims, signed again. A claim of None is left out."""
        claims = jwt.decode(token, options={"verify_signature": False}) | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        key = None if algorithm == "none" else key or self.key.get_private_key()
        return jwt.encode(claims, key, algorithm, {"kid": key_id or self.key.thumbprint()})

    @property
    def key(self):
        return self._storage.jwk

    def rotate(self):
        self._storage.jwk = type(self.key).generate_key(is_private=True)

    def _before(self):
        self._storage, request = flask.g.oidc_provider_mock_storage, flask.request
        self.requests.append(request.path)
        self.answering.wait()
        if self.is_down:
            return "", 502
        if request.authorization and "client_id" in request.form:  # As Okta does.
            return {"error": "invalid_request", "error_description": "Two credentials"}, 401
        if challenge := self._challenges.get(request.form.get("code")):
            digest = hashlib.sha256(request.form.get("code_verifier", "").encode()).digest()
            if urlsafe_b64encode(digest).decode().rstrip("=") != challenge:
                return {"error": "invalid_grant", "error_description": "Wrong verifier"}, 400
        return None

    def _after(self, response):
        request = flask.request
        if change := self.rewrites.get(request.path):
            response.data = flask.json.dumps(change(response.json))
        if response.status_code == 302 and (code := _code_in(response)):
            self._challenges[code] = request.args.get("code_challenge")
        if request.path == "/oauth2/token" and response.status_code == 200:
            if "id_token" in response.json:
                self._last = response.json["id_token"]
            elif self.renews:
                renewed = self.altered(self._last, exp=time.time() + 3600, nonce=None)
                response.data = flask.json.dumps(response.json | {"id_token": renewed})
        return response


def _code_in(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query)).get("code")
