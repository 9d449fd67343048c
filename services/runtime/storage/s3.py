"""The store in an S3 bucket, such as MinIO's."""

import errno
import hashlib
import os
import re
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

import urllib3
from minio import Minio
from minio.error import MinioException, S3Error
from minio.helpers import MAX_MULTIPART_COUNT, BaseURL
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random_exponential

from floodprone.errors import InputError
from floodprone.store.blobs import Blob
from floodprone.store.records import Entry, FolderStore, LostBlob, Store, blob_key
from floodprone_services.runtime.errors import StoreFull, StoreRefused, Unavailable
from floodprone_services.runtime.settings import PREFIX, Settings
from floodprone_services.runtime.storage.downloads import Downloads

T = TypeVar("T")

CHUNK_BYTES = 1 << 20
SMALL_BYTES = 1 << 20
# One request takes at most 5 GiB, and a large one that breaks is costly to repeat.
MULTIPART_BYTES, PART_BYTES = 1 << 30, 32 << 20
PAGE_KEYS = 1000
ERROR_BYTES = 4096
SHORT_BODIES = 3
_NO_SPACE = "no space left on device"
_WRONG_KEYS = ("AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch")
# Faults of one request, though their status blames the caller.
_PASSING_STATUSES, _PASSING_CODES = (408, 409, 429), ("RequestTimeout", "IncompleteBody")


def open_store(settings: Settings, patience_seconds: float = 5) -> Store:
    if not settings.store:
        raise InputError(f"{PREFIX}STORE is not set. Give a folder, or s3://BUCKET.")
    if settings.store.startswith("s3://"):
        return S3Store(settings.store.removeprefix("s3://").rstrip("/"), settings, patience_seconds)
    if "://" in settings.store:
        raise InputError(f"{PREFIX}STORE is {settings.store}. Give a folder, or s3://BUCKET.")
    try:
        return ServiceFolder(Path(settings.store).expanduser().absolute(), durable=True)
    except OSError as error:
        raise InputError(f"{settings.store}: {error.strerror}. Set {PREFIX}STORE elsewhere.") from None


def check_store(store: Store) -> None:
    """Raise unless the store takes a new record. Only a real write shows that it is full."""
    key = f"probes/{uuid.uuid4().hex}.txt"
    store.create(key, b"probe")
    store.delete(key)


class ServiceFolder(FolderStore):
    """A folder that refuses a write in the same way as a bucket."""

    def create(self, key: str, content: bytes | memoryview | Path) -> bool:
        try:
            return super().create(key, content)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise StoreFull(f"the store {self.root} is full ({error.strerror}).") from None
            if error.errno in (errno.EACCES, errno.EROFS):
                raise StoreRefused(f"the store {self.root} refuses a write ({error.strerror}).") from None
            raise


def _region(endpoint: str) -> str:
    """The client would let any region that it is given overrule the one in the endpoint's name."""
    named, given = BaseURL(endpoint, None).region, os.environ.get("AWS_REGION")
    if named and given and named != given:
        raise InputError(f"{endpoint} is in the region {named}, but AWS_REGION is {given}. Change one.")
    return named or given or "us-east-1"


class _Answer(MinioException):
    """A response that reports an error."""

    def __init__(self, status: int, code: str, text: str) -> None:
        super().__init__(f"{status} {code}")
        self.status, self.code, self.text = status, code, text


class S3Store(Store):
    """A request that fails is retried for `patience_seconds`, and then raises `Unavailable`.

    One that the store refuses raises `StoreRefused` at once.
    """

    def __init__(self, bucket: str, settings: Settings, patience_seconds: float) -> None:
        keys = os.environ.get("AWS_ACCESS_KEY_ID"), os.environ.get("AWS_SECRET_ACCESS_KEY")
        if not settings.s3_endpoint or not all(keys):
            raise InputError(
                f"s3://{bucket}: set {PREFIX}S3_ENDPOINT, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        scheme, _, host = settings.s3_endpoint.rstrip("/").partition("://")
        timeout = urllib3.Timeout(connect=3, read=60)
        self._http = urllib3.PoolManager(maxsize=32, retries=False, timeout=timeout, blocksize=CHUNK_BYTES)
        try:
            self._minio = Minio(
                host,
                *keys,
                session_token=os.environ.get("AWS_SESSION_TOKEN"),
                secure=scheme == "https",
                region=_region(settings.s3_endpoint),
                http_client=self._http,
            )
        except ValueError as error:
            raise InputError(f"{error}. Check {PREFIX}S3_ENDPOINT and AWS_REGION.") from None
        self._bucket, self._settings, self._patience = bucket, settings, patience_seconds
        self._downloads = Downloads(settings.cache / "downloads", settings.cache_limit)
        self.cache_scratch = self._downloads.scratch
        self._in_use: set[str] | None = None

    def begin_task(self) -> None:
        """Until the next call, ask no more about a blob once it has been read or written.

        Tasks hand on much of what they are given, and retention spares all that an open job refers to.
        """
        self._in_use = set()

    def _note_use(self, key: str) -> None:
        if self._in_use is not None:
            self._in_use.add(key)

    def holds(self, digest: str) -> bool:
        return blob_key(digest) in (self._in_use or ()) or super().holds(digest)

    def prepare(self) -> None:
        """Make the bucket if there is none, and check that it keeps the first of two writes."""
        self._patiently(self._make_bucket)
        overwritten = False
        with suppress(StoreFull):  # The gateway must start, for retention to make room.
            self.create("probe.txt", b"")
            overwritten = self.create("probe.txt", b"")
        if overwritten:
            raise InputError(
                f"{self._settings.s3_endpoint} ignores If-None-Match, so two services could overwrite each "
                "other's records. Use a store with conditional writes, such as a current MinIO or Amazon S3."
            )

    def _make_bucket(self) -> None:
        try:
            if not self._minio.bucket_exists(self._bucket):
                self._minio.make_bucket(self._bucket)
        except ValueError as error:
            raise InputError(f"{PREFIX}STORE: {error}. Give s3://BUCKET, with no path.") from None
        except S3Error as error:
            if error.code in _WRONG_KEYS:
                raise InputError(f"s3://{self._bucket}: {error.code}. Check the AWS_* keys.") from None
            raise

    def create(self, key: str, content: bytes | memoryview | Path) -> bool:
        size = content.stat().st_size if isinstance(content, Path) else len(content)
        if size > MULTIPART_BYTES and key.startswith("blobs/"):
            return self._put_in_parts(key, content, size)
        created = self._patiently(partial(self._put, key, content))
        # The next task is likely to read it, and may well run on this machine.
        if created and key.startswith("blobs/"):
            if isinstance(content, Path):
                self._downloads.add(key, partial(shutil.copyfile, content))
            else:
                self._downloads.add(key, lambda draft: draft.write_bytes(content))
        return created

    def _put_in_parts(self, key: str, content: bytes | memoryview | Path, size: int) -> bool:
        """A blob is named by its content, so it needs no guard against being written twice."""
        if not isinstance(content, Path):
            data = content
            content = self._downloads.add(key, lambda draft: draft.write_bytes(data))
        part_size = max(PART_BYTES, size // MAX_MULTIPART_COUNT + 1)
        self._patiently(
            partial(self._minio.fput_object, self._bucket, key, str(content), part_size=part_size)
        )
        return True

    def _put(self, key: str, content: bytes | memoryview | Path) -> bool:
        if not isinstance(content, Path):
            return self._put_body(key, content, len(content))
        with content.open("rb") as file:
            return self._put_body(key, file, content.stat().st_size)

    def _put_body(self, key: str, body: bytes | memoryview | IO[bytes], size: int) -> bool:
        # The client's own put_object cannot send this header.
        response = self._request("PUT", key, 412, body, {"If-None-Match": "*", "Content-Length": str(size)})
        if response.status == 412:
            response.close()  # The body went unread, which spoils the connection for the next request.
        else:
            response.drain_conn()
        response.release_conn()
        return response.status != 412

    def put_bytes(self, data: bytes | memoryview) -> Blob:
        digest = hashlib.sha256(data).hexdigest()
        key = blob_key(digest)
        # For a small blob that is probably new, asking first costs as much as sending it.
        new = len(data) < SMALL_BYTES and not self._downloads.find(key) and self.create(key, data)
        if not new and not self.holds(digest):
            self.create(key, data)
        return self.blob(digest, len(data))

    def read(self, key: str) -> bytes | None:
        def get() -> bytes | None:
            response = self._request("GET", key, 404)
            data = response.read()
            return None if response.status == 404 else data

        return self._patiently(get)

    def stat(self, key: str) -> Entry | None:
        response = self._patiently(partial(self._request, "HEAD", key, 404))
        response.drain_conn()
        if response.status == 404:
            return None
        modified = parsedate_to_datetime(response.headers["Last-Modified"]).timestamp()
        return Entry(key, int(response.headers["Content-Length"]), modified)

    def entries(self, prefix: str, after: str = "") -> Iterator[Entry]:
        while page := self._patiently(partial(self._page, prefix, after)):
            yield from page
            if len(page) < PAGE_KEYS:
                return
            after = page[-1].key

    def _page(self, prefix: str, after: str) -> list[Entry]:
        found = self._minio.list_objects(self._bucket, prefix, recursive=True, start_after=after or None)
        return [
            Entry(item.object_name, item.size or 0, item.last_modified.timestamp())
            for item in islice(found, PAGE_KEYS)
            if item.object_name and item.last_modified
        ]

    def delete(self, key: str) -> None:
        self._patiently(partial(self._request, "DELETE", key, 404)).drain_conn()
        self._downloads.remove(key)

    def local_path(self, key: str) -> Path:
        self._note_use(key)
        fetch = partial(self._downloads.add, key, partial(self._fetch, key))
        return self._downloads.find(key) or self._patiently(fetch)

    def _fetch(self, key: str, path: Path) -> None:
        response = self._request("GET", key, 404)
        with path.open("wb") as file:
            file.writelines(response.stream(CHUNK_BYTES))
        if response.status == 404:
            raise LostBlob(key)

    def blob(self, digest: str, size: int) -> Blob:
        def lasting_path() -> Path:
            # A reader may open a file by its name at any time during its task.
            path = self.local_path(blob_key(digest))
            return self._downloads.find(blob_key(digest), self._settings.short_task_seconds) or path

        self._note_use(blob_key(digest))
        return Blob(digest, size, lasting_path)

    def _request(
        self,
        method: str,
        key: str,
        expected: int,
        body: Any = None,
        headers: dict[str, str] | None = None,
    ) -> urllib3.BaseHTTPResponse:
        """A response whose status is a success or `expected`, with its body still to be read."""
        url = self._minio.get_presigned_url(method, self._bucket, key)
        response = self._http.request(method, url, body=body, headers=headers, preload_content=False)
        if response.status >= 300 and response.status != expected:
            text = response.read(ERROR_BYTES).decode(errors="replace")
            response.close()
            response.release_conn()
            found = re.search(r"<Code>(\w+)</Code>", text)
            raise _Answer(response.status, found[1] if found else response.reason or "", text)
        return response

    def _raise_if_lasting(self, answer: _Answer, times: int) -> None:
        """The request has had an answer with this code so many `times`."""
        store = f"the store s3://{self._bucket}"
        # MinIO blames a disk that fills during a write on itself, or else on a short body.
        cut_short = answer.code == "IncompleteBody" and times >= SHORT_BODIES
        if answer.status == 507 or "QuotaExceeded" in answer.code or _NO_SPACE in answer.text or cut_short:
            raise StoreFull(f"{store} is full ({answer}). Give it more room, or let retention make some.")
        passing = answer.status >= 500 or answer.status in _PASSING_STATUSES or answer.code in _PASSING_CODES
        if not passing:
            raise StoreRefused(f"{store} refuses a request ({answer}). Check its keys, policy and region.")

    def _patiently(self, request: Callable[[], T]) -> T:
        codes: Counter[str] = Counter()

        def attempt() -> T:
            try:
                return request()
            except S3Error as error:
                answer = _Answer(error.response.status, error.code or "", error.message or "")
            except _Answer as error:
                answer = error
            codes[answer.code] += 1
            self._raise_if_lasting(answer, codes[answer.code])
            raise answer

        faults = (urllib3.exceptions.HTTPError, MinioException)
        retrying = Retrying(
            retry=retry_if_exception_type(faults),
            stop=stop_after_delay(self._patience),
            wait=wait_random_exponential(0.05, max=1),
            reraise=True,
        )
        try:
            return retrying(attempt)
        except faults as error:
            # The text of an HTTP error may hold a signed URL.
            cause = error if isinstance(error, _Answer) else type(error).__name__
            raise Unavailable(f"the store s3://{self._bucket} does not answer ({cause}).") from None
