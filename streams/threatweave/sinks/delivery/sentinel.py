"""Microsoft Sentinel, through its API for uploading STIX objects."""

import time
from collections.abc import Iterable, Iterator

import httpx
import msgspec
from msgspec import Struct

from threatweave.domain.entities import HASH_TYPES
from threatweave.domain.errors import SetupError
from threatweave.export.stix_core import StixObject
from threatweave.export.stix_indicators import current_objects
from threatweave.settings.base import read_secret
from threatweave.settings.destinations import SentinelWorkspace
from threatweave.sinks.delivery.endpoint import Endpoint
from threatweave.sinks.delivery.mirror import Delivery, Mirror, Revision

API_VERSION = "2024-02-01-preview"
_UPLOAD = "threat-intelligence-stix-objects:upload"
# Its analytics rules match nothing else.
_MATCHED_TYPES = ("ipv4", "ipv6", "cidr", "domain", "onion", "url", "email", *HASH_TYPES)
_RENEWAL_SECONDS = 120


class _Grant(Struct):
    access_token: str
    expires_in: float


class _Refusals(Struct):
    errors: list[object] = []


class SentinelMirror(Mirror[StixObject]):
    batch_size = 100

    def __init__(self, workspace: SentinelWorkspace, delivery: Delivery) -> None:
        super().__init__(delivery)
        workspace_id = delivery.required("workspace_id", workspace.workspace_id)
        tenant_id = delivery.required("tenant_id", workspace.tenant_id)
        self._client_id = delivery.required("client_id", workspace.client_id)
        self._secret_file = delivery.required("client_secret_file", workspace.client_secret_file)
        self._scope = workspace.scope
        self._endpoint = Endpoint(workspace, delivery)
        self._token_url = f"{str(workspace.login_url).rstrip('/')}/{tenant_id}/oauth2/v2.0/token"
        self._upload_url = f"{self._endpoint.url}/workspaces/{workspace_id}/{_UPLOAD}"
        self._token, self._renew_at = "", 0.0

    def entries(self, revision: Revision) -> Iterator[tuple[str, StixObject]]:
        view = revision.view
        if view and view.indicator.type in _MATCHED_TYPES and not revision.was_never_live:
            objects = current_objects(view, self.delivery.refs_of)
            yield from ((item["id"], item) for item in objects if item["type"] == "indicator")

    def send(self, batch: dict[str, StixObject]) -> Iterable[str]:
        body = msgspec.json.encode(
            {"sourcesystem": "Threatweave", "stixobjects": [*batch.values()]}
        )
        if time.time() >= self._renew_at:
            self._log_in()
        response = self._upload(body, also=[400, 401])
        if response.status_code == 401:
            self._log_in()
            response = self._upload(body, also=[400])
        # Objects that fail validation are listed in the answer, which is a 200 only if one passed.
        errors = self._endpoint.read(response, _Refusals).errors if response.content.strip() else []
        if not response.is_success and len(errors) < len(batch):
            raise SetupError("sentinel answered 400 to an upload: check deliver.sentinel")
        self.delivery.refused(len(errors), "failed validation")
        return batch

    def close(self) -> None:
        self._endpoint.close()

    def _upload(self, body: bytes, also: list[int]) -> httpx.Response:
        return self._endpoint.request(
            "POST",
            self._upload_url,
            params={"api-version": API_VERSION},
            content=body,
            headers={"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"},
            also=also,
        )

    def _log_in(self) -> None:
        form = {
            "grant_type": "client_credentials",
            "client_id": self._client_id,
            "client_secret": read_secret(self._secret_file),
            "scope": self._scope,
        }
        response = self._endpoint.request("POST", self._token_url, data=form, also=[400, 401])
        if not response.is_success:
            raise SetupError("Entra ID refused tenant_id, client_id or client_secret_file")
        grant = self._endpoint.read(response, _Grant)
        self._token = grant.access_token
        self._renew_at = time.time() + grant.expires_in - _RENEWAL_SECONDS
