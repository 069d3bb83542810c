// The forwarder of release b9d579b, bundled without its dependencies. Never edit it.

// lib/forwarder/main.ts
import { readFileSync as readFileSync2 } from "node:fs";
import { SQSClient } from "@aws-sdk/client-sqs";

// lib/kube/connection.ts
import { createHash } from "node:crypto";
import { Agent, request } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext } from "node:tls";

// lib/kube/json.ts
var { rawJSON } = JSON;
function isRecord(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

// lib/kube/errors.ts
var KubeError = class extends Error {
  name = "KubeError";
  status;
  /** The `Status` reason, such as `NotFound` or `Invalid`; empty when the body was not a `Status`. */
  reason;
  details;
  constructor(status, message, reason = "", details = {}) {
    super(message);
    this.status = status;
    this.reason = reason;
    this.details = details;
  }
};
var ConnectionError = class extends Error {
  name = "ConnectionError";
};
function hasStatus(error, ...statuses) {
  return error instanceof KubeError && statuses.includes(error.status);
}
function messageOf(error) {
  if (!(error instanceof Error)) return String(error);
  return error.message || error.code || error.name;
}
function errorFromResponse(status, body) {
  let parsed;
  try {
    parsed = JSON.parse(body);
  } catch {
    parsed = void 0;
  }
  if (isRecord(parsed) && typeof parsed.message === "string") {
    const details = isRecord(parsed.details) ? parsed.details : {};
    return new KubeError(status, parsed.message, String(parsed.reason ?? ""), details);
  }
  return new KubeError(status, `the API server answered ${status}: ${body.trim().slice(0, 300)}`);
}

// lib/kube/connection.ts
var MAX_SOCKETS = 32;
var MAX_ATTEMPTS = 5;
var MAX_RETRY_AFTER_SECONDS = 10;
var CONNECT_TIMEOUT_MS = 5e3;
var MAX_RESPONSE_BYTES = 256 * 1024 * 1024;
var Connection = class {
  access;
  /** Tells servers apart in cache keys. It holds nothing secret. */
  id;
  #url;
  #requests;
  #streams;
  #stale = false;
  constructor(access) {
    const { server, ca, cert, key, serverName, skipTlsVerify } = access;
    this.access = access;
    this.id = createHash("sha256").update(`${server}
${ca}`).digest("hex").slice(0, 32);
    this.#url = new URL(server);
    const tls = {
      secureContext: createSecureContext({ ca, cert, key }),
      rejectUnauthorized: !skipTlsVerify,
      ...serverName && { servername: serverName }
    };
    this.#requests = new Agent({ ...tls, keepAlive: true, maxSockets: MAX_SOCKETS });
    this.#streams = new Agent(tls);
  }
  /** True after a 401 or a failure to connect: whoever cached this connection should make a new one. */
  get stale() {
    return this.#stale;
  }
  /** Sends a request and returns the body of a 2xx. Throws a `KubeError` or a `ConnectionError`. */
  async send(call) {
    return this.#readBody(await this.#respond(call, this.#requests), call.signal);
  }
  /** Like `send`, for a response that the caller reads as it arrives. */
  stream(call) {
    return this.#respond(call, this.#streams);
  }
  /** Closes idle sockets. Requests in flight go on. */
  close() {
    this.#requests.maxFreeSockets = 0;
    for (const socket of Object.values(this.#requests.freeSockets).flat()) socket?.destroy();
  }
  async #respond(call, agent) {
    for (let attempt = 1; ; attempt++) {
      const response = await this.#open(call, agent);
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;
      const body = await this.#readBody(response, call.signal);
      if (status === 401) this.#stale = true;
      const retryAfter = Number(response.headers["retry-after"] ?? (status === 429 ? 1 : Number.NaN));
      const mayRetry = (status === 429 || status >= 500) && retryAfter <= MAX_RETRY_AFTER_SECONDS;
      if (!mayRetry || attempt === MAX_ATTEMPTS) throw errorFromResponse(status, body);
      await sleep(retryAfter * 1e3, void 0, { signal: call.signal });
    }
  }
  async #open(call, agent) {
    const { method, body, signal } = call;
    const token = await this.access.token?.();
    signal?.throwIfAborted();
    const headers = {
      accept: call.accept ?? "application/json",
      "user-agent": "outboard",
      ...token && { authorization: `Bearer ${token}` },
      ...body !== void 0 && {
        "content-type": call.contentType ?? "application/json",
        "content-length": Buffer.byteLength(body)
      }
    };
    const path = this.#url.pathname.replace(/\/$/, "") + call.path;
    return new Promise((resolve, reject) => {
      let answered = false;
      const outgoing = request(this.#url, { method, path, headers, agent, signal }, (response) => {
        answered = true;
        resolve(response);
      });
      outgoing.on("socket", (socket) => {
        if (!socket.connecting) return;
        const timer = setTimeout(
          () => outgoing.destroy(new Error("timed out connecting")),
          CONNECT_TIMEOUT_MS
        );
        socket.once("secureConnect", () => clearTimeout(timer)).once("close", () => clearTimeout(timer));
      });
      outgoing.on("error", (error) => {
        if (answered) return;
        const wasDead = outgoing.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE");
        if (wasDead && !signal?.aborted) resolve(this.#open(call, agent));
        else reject(this.#failure(error, signal));
      });
      outgoing.end(body);
    });
  }
  async #readBody(response, signal) {
    const chunks = [];
    let size = 0;
    try {
      for await (const chunk of response) {
        size += chunk.length;
        if (size > MAX_RESPONSE_BYTES) throw new Error(`the response is over ${MAX_RESPONSE_BYTES} bytes`);
        chunks.push(chunk);
      }
    } catch (error) {
      throw this.#failure(error, signal);
    }
    return Buffer.concat(chunks).toString();
  }
  #failure(cause, signal) {
    if (signal?.aborted) return signal.reason;
    this.#stale = true;
    return new ConnectionError(`cannot reach the API server at ${this.#url.host}: ${messageOf(cause)}`, {
      cause
    });
  }
};

// lib/kube/in-cluster.ts
import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { join } from "node:path";
function inClusterAccess(env = process.env) {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = env;
  if (!host) throw new Error("KUBERNETES_SERVICE_HOST is not set; this program runs in a pod");
  const folder = env.OUTBOARD_SERVICE_ACCOUNT_DIR ?? "/var/run/secrets/kubernetes.io/serviceaccount";
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    ca: readFileSync(join(folder, "ca.crt"), "utf8"),
    // The kubelet rotates the file.
    token: async () => (await readFile(join(folder, "token"), "utf8")).trim()
  };
}

// lib/runtime/aws-clients.ts
var AWS_CLIENT_OPTIONS = {
  maxAttempts: 5,
  // Otherwise each call sorts and chains the client's middleware again.
  cacheMiddleware: true,
  requestHandler: { connectionTimeout: 3e3, requestTimeout: 5e3, throwOnRequestTimeout: true }
};

// lib/runtime/sqs-queue.ts
import {
  ChangeMessageVisibilityCommand,
  SendMessageBatchCommand,
  SendMessageCommand
} from "@aws-sdk/client-sqs";

// lib/runtime/message.ts
var MESSAGE_VERSION = 1;
function encodeMessage(message) {
  return JSON.stringify({ v: MESSAGE_VERSION, ...message }).replace(
    /[\uD800-\uDFFF\uFFFE\uFFFF]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16)}`
  );
}
function keyOf({ cluster, kind, namespace, name, watched }) {
  return { cluster, kind, namespace, name, ...watched && { watched } };
}
function keyId({ cluster, kind, namespace, name, watched }) {
  return `${cluster}/${kind}/${namespace}/${name}${watched ? "/watched" : ""}`;
}
function parseKeyId(id) {
  const [cluster = "", kind = "", namespace = "", name = "", watched] = id.split("/");
  return keyOf({ cluster, kind, namespace, name, watched: watched ? true : void 0 });
}
function isKeyName(text) {
  return /^[^/%\p{Cc}\p{Cs}]{1,253}$/u.test(text) && text !== "." && text !== "..";
}
function isKeyNamespace(text) {
  return /^[-a-z0-9]{0,63}$/.test(text);
}
var CLUSTER_ID = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

// lib/runtime/sqs-queue.ts
async function sendBatch(sqs2, queueUrl, messages, options = {}) {
  const entries = messages.map((message, index) => ({ Id: `${index}`, ...envelope(message, options) }));
  const { Successful = [] } = await sqs2.send(
    new SendMessageBatchCommand({ QueueUrl: queueUrl, Entries: entries })
  );
  const accepted = new Set(Successful.map(({ Id }) => Id));
  return messages.filter((_message, index) => !accepted.has(`${index}`));
}
function envelope(message, { soleCluster }) {
  return { MessageBody: encodeMessage(message), MessageGroupId: soleCluster ? void 0 : message.cluster };
}

// lib/forwarder/config.ts
var CONFIG_VERSION = 1;
function parseConfig(text) {
  const config2 = JSON.parse(text);
  if (config2.v !== CONFIG_VERSION || !config2.cluster || !Array.isArray(config2.controllers)) {
    throw new Error(
      `the configuration is not of format version ${CONFIG_VERSION}; apply "outboard manifests" again`
    );
  }
  return config2;
}

// lib/forwarder/forwarder.ts
import { setMaxListeners } from "node:events";
import { setTimeout as sleep4 } from "node:timers/promises";

// lib/kube/list-watch.ts
import { setTimeout as sleep2 } from "node:timers/promises";

// lib/kube/paths.ts
var METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
var METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
function groupVersionPath(apiVersion) {
  const parts = apiVersion.split("/");
  if (parts.length > 2) throw new Error(`"${apiVersion}" is not an apiVersion`);
  return `/${parts.length === 2 ? "apis" : "api"}/${parts.map(segment).join("/")}`;
}
function resourcePath(kind, address, query = {}) {
  const { namespace, name, subresource } = address;
  if (kind.namespaced && name !== void 0 && !namespace) {
    throw new Error(`${kind.kind} "${name}" needs a namespace`);
  }
  const scope = kind.namespaced && namespace ? ["namespaces", namespace] : [];
  const parts = [...scope, kind.plural, name, subresource].filter((part) => part !== void 0);
  const search = new URLSearchParams();
  for (const [key, value] of Object.entries(query)) if (value !== void 0) search.set(key, String(value));
  return `${groupVersionPath(kind.apiVersion)}/${parts.map(segment).join("/")}${search.size ? `?${search}` : ""}`;
}
function segment(text) {
  if (text === "" || text === "." || text === ".." || text.includes("/")) {
    throw new Error(`"${text}" is not a valid Kubernetes name`);
  }
  return encodeURIComponent(text);
}

// lib/kube/watch-stream.ts
var MAX_EVENT_BYTES = 8 * 1024 * 1024;
var EVENT_TYPES = /* @__PURE__ */ new Set(["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]);
async function* watchEvents(stream) {
  let partial = [];
  let partialBytes = 0;
  for await (const chunk of stream) {
    let start = 0;
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10, start)) {
      const line = Buffer.concat([...partial, chunk.subarray(start, end)]).toString();
      partial = [];
      partialBytes = 0;
      start = end + 1;
      if (line.trim()) yield parseEvent(line);
    }
    partial.push(chunk.subarray(start));
    partialBytes += chunk.length - start;
    if (partialBytes > MAX_EVENT_BYTES) throw new Error(`a watch event is over ${MAX_EVENT_BYTES} bytes`);
  }
}
function parseEvent(line) {
  let event;
  try {
    event = JSON.parse(line);
  } catch {
    throw new Error("a watch event is not JSON");
  }
  if (isRecord(event) && isRecord(event.object)) {
    const { code, message, reason, metadata } = event.object;
    if (event.type === "ERROR") {
      const text = (value) => typeof value === "string" ? value : "";
      throw new KubeError(typeof code === "number" ? code : 500, text(message), text(reason));
    }
    if (EVENT_TYPES.has(event.type) && isRecord(metadata)) return event;
  }
  throw new Error("a watch event has no known type or no object");
}

// lib/kube/list-watch.ts
var PAGE_SIZE = 500;
var PAGE_TIMEOUT_MS = 7e4;
var MAX_RETRY_MS = 5e3;
async function listAndWatch(connection, kind, options, listener) {
  const { signal, namespace, labelSelector, metadataOnly, timeoutSeconds = 120 } = options;
  let version;
  let retryMs = 100;
  const list = async () => {
    listener.listStarted?.();
    for (let token; ; ) {
      const body = await connection.send({
        method: "GET",
        path: resourcePath(kind, { namespace }, { labelSelector, limit: PAGE_SIZE, continue: token }),
        accept: metadataOnly ? METADATA_LIST : void 0,
        signal: AbortSignal.any([signal, AbortSignal.timeout(PAGE_TIMEOUT_MS)])
      });
      const page = JSON.parse(body);
      for (const object of page.items ?? []) listener.seen(object);
      token = page.metadata.continue;
      if (!token) {
        version = page.metadata.resourceVersion;
        return listener.listEnded?.(true);
      }
    }
  };
  const follow = async () => {
    const seconds = Math.ceil(timeoutSeconds * (1 + Math.random()));
    const query = { labelSelector, watch: true, allowWatchBookmarks: true, resourceVersion: version };
    const silence = new AbortController();
    const timer = setTimeout(() => silence.abort(new Error("the watch went silent")), seconds * 1100 + 1e3);
    try {
      const stream = await connection.stream({
        method: "GET",
        path: resourcePath(kind, { namespace }, { ...query, timeoutSeconds: seconds }),
        accept: metadataOnly ? METADATA_ONLY : void 0,
        signal: AbortSignal.any([signal, silence.signal])
      });
      listener.alive?.();
      for await (const { type, object } of watchEvents(stream)) {
        if (type === "DELETED") listener.deleted?.(object);
        else if (type !== "BOOKMARK") listener.seen(object);
        version = object.metadata.resourceVersion;
        listener.alive?.();
      }
    } catch (error) {
      throw silence.signal.reason ?? error;
    } finally {
      clearTimeout(timer);
    }
  };
  while (!signal.aborted) {
    const began = Date.now();
    try {
      if (version === void 0) await list();
      await follow();
    } catch (error) {
      if (signal.aborted) return;
      if (hasStatus(error, 404, 410, 504)) version = void 0;
      if (hasStatus(error, 404)) {
        listener.listStarted?.();
        listener.listEnded?.(false);
      } else if (!hasStatus(error, 410)) {
        listener.failed?.(error);
      }
    }
    retryMs = Date.now() - began > MAX_RETRY_MS ? 100 : Math.min(retryMs * 2, MAX_RETRY_MS);
    await sleep2(retryMs * (0.5 + Math.random() / 2), void 0, { signal }).catch(() => void 0);
  }
}

// lib/kube/builtin-kinds.ts
function existingKind(reference) {
  const { apiVersion, kind, plural = pluralOf(kind), namespaced: namespaced2 = true } = reference;
  return { apiVersion, kind, plural, namespaced: namespaced2 };
}
function pluralOf(kind) {
  const word = kind.toLowerCase();
  if (/(s|x|z|ch|sh)$/.test(word)) return `${word}es`;
  return /[^aeiou]y$/.test(word) ? `${word.slice(0, -1)}ies` : `${word}s`;
}
var namespaced = (apiVersion, kind) => existingKind({ apiVersion, kind });
var clusterScoped = (apiVersion, kind) => existingKind({ apiVersion, kind, namespaced: false });
var RBAC = "rbac.authorization.k8s.io/v1";
var NETWORKING = "networking.k8s.io/v1";
var ConfigMap = namespaced("v1", "ConfigMap");
var Secret = namespaced("v1", "Secret");
var Service = namespaced("v1", "Service");
var ServiceAccount = namespaced("v1", "ServiceAccount");
var Pod = namespaced("v1", "Pod");
var PersistentVolumeClaim = namespaced("v1", "PersistentVolumeClaim");
var KubeEvent = namespaced("v1", "Event");
var Namespace = clusterScoped("v1", "Namespace");
var KubeNode = clusterScoped("v1", "Node");
var Deployment = namespaced("apps/v1", "Deployment");
var StatefulSet = namespaced("apps/v1", "StatefulSet");
var DaemonSet = namespaced("apps/v1", "DaemonSet");
var Job = namespaced("batch/v1", "Job");
var CronJob = namespaced("batch/v1", "CronJob");
var Ingress = namespaced(NETWORKING, "Ingress");
var NetworkPolicy = namespaced(NETWORKING, "NetworkPolicy");
var Role = namespaced(RBAC, "Role");
var RoleBinding = namespaced(RBAC, "RoleBinding");
var ClusterRole = clusterScoped(RBAC, "ClusterRole");
var ClusterRoleBinding = clusterScoped(RBAC, "ClusterRoleBinding");
var CustomResourceDefinition = clusterScoped(
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition"
);

// lib/kube/objects.ts
function groupOf({ apiVersion }) {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}
function groupKind(type) {
  const group = groupOf(type);
  return group ? `${type.kind}.${group}` : type.kind;
}

// lib/controller/watch-list.ts
var SYSTEM_NAMESPACE = "outboard-system";
var WATCH_LIST_LABEL = "outboard.dev/watch-list";
function watchListName(controller) {
  return `outboard-watches-${controller}`;
}
function parseWatchListEntry(text) {
  const entry = JSON.parse(text);
  if (isRecord(entry) && entry.v === 1) {
    const { apiVersion, kind, plural, namespaced: namespaced2 } = entry;
    if (typeof apiVersion === "string" && typeof kind === "string" && typeof plural === "string") {
      return { apiVersion, kind, plural, namespaced: namespaced2 === true };
    }
  }
  throw new Error('expected {"v":1} with apiVersion, kind, plural and namespaced');
}

// lib/forwarder/log.ts
function log(level, message, fields = {}) {
  console.log(JSON.stringify({ level, message, timestamp: (/* @__PURE__ */ new Date()).toISOString(), ...fields }));
}

// lib/forwarder/dynamic-kinds.ts
function followWatchLists(connection, controllers, signal, subscribe) {
  const byListName = new Map(
    controllers.filter(({ dynamic }) => dynamic.length > 0).map((controller) => [watchListName(controller.name), controller])
  );
  const progress = { hasListed: byListName.size === 0 };
  if (progress.hasListed) return progress;
  const known = /* @__PURE__ */ new Set();
  const seen = ({ metadata, data = {} }) => {
    const controller = byListName.get(metadata.name);
    if (!controller) return;
    for (const [key, entry] of Object.entries(data)) {
      if (known.has(`${controller.name} ${entry}`)) continue;
      known.add(`${controller.name} ${entry}`);
      try {
        const kind = parseWatchListEntry(entry);
        subscribe(
          controller.dynamic.map((route) => ({ controller, route: { type: "owns", kind, ...route } }))
        );
      } catch (error) {
        log("WARN", "ignoring an entry of a watch list", {
          list: metadata.name,
          key,
          error: messageOf(error)
        });
      }
    }
  };
  void listAndWatch(
    connection,
    ConfigMap,
    { signal, namespace: SYSTEM_NAMESPACE, labelSelector: WATCH_LIST_LABEL },
    {
      seen,
      listEnded() {
        progress.hasListed = true;
      },
      failed: (error) => log("WARN", "cannot read the watch lists", { error: messageOf(error) })
    }
  );
  return progress;
}

// lib/forwarder/fingerprint.ts
import { hash } from "node:crypto";
var WIDTH = 8;
var PARTS = [
  "identity",
  "any",
  "generation",
  "labels",
  "annotations",
  "ownerReferences",
  "finalizers"
];
var ABSENT = "-".repeat(WIDTH);
var FINGERPRINT_LENGTH = WIDTH * PARTS.length;
function fingerprintOf(metadata) {
  const values = {
    // Only the UID tells a recreated object from the one before it.
    identity: [metadata.uid, metadata.deletionTimestamp],
    any: metadata.resourceVersion,
    generation: metadata.generation ?? metadata.resourceVersion,
    labels: metadata.labels,
    annotations: metadata.annotations,
    ownerReferences: metadata.ownerReferences,
    finalizers: metadata.finalizers
  };
  const digest = (value) => value === void 0 ? ABSENT : hash("sha256", JSON.stringify(value), "base64url").slice(0, WIDTH);
  return PARTS.map((part) => digest(values[part])).join("");
}
function changesBetween(before, after) {
  if (before === void 0 || after === void 0) return ["identity"];
  const part = (text, index) => text.slice(index * WIDTH, (index + 1) * WIDTH);
  return PARTS.filter((_name, index) => part(before, index) !== part(after, index));
}
function passes(when, changes) {
  return changes.some((change) => change === "identity" || when.includes(change));
}

// lib/forwarder/owners.ts
var MAX_OWNERS = 100;
function ownersOf(metadata, link, kinds) {
  const owners = mentionsIn(metadata, link).flatMap(
    (mention) => kinds.filter((kind) => (mention.kind ?? groupKind(kind)) === groupKind(kind)).filter((kind) => !kind.namespaced || mention.namespace).map((kind) => ({
      ...mention.cluster && { cluster: mention.cluster },
      kind: groupKind(kind),
      namespace: kind.namespaced ? mention.namespace ?? "" : "",
      name: mention.name
    }))
  );
  return owners.filter(({ namespace, name }) => isKeyName(name) && isKeyNamespace(namespace)).slice(0, MAX_OWNERS);
}
function mentionsIn({ namespace, ownerReferences = [], labels, annotations }, link) {
  if (typeof link === "string") {
    return ownerReferences.filter((owner) => link === "anyOwner" || owner.controller).map((owner) => ({ kind: groupKind(owner), namespace, name: owner.name }));
  }
  const text = "label" in link ? labels?.[link.label] : annotations?.[link.annotation];
  if (typeof text !== "string") return [];
  if (text.startsWith("[")) return mentionsInJson(text);
  const slash = text.indexOf("/");
  return [{ namespace: slash < 0 ? namespace : text.slice(0, slash), name: text.slice(slash + 1) }];
}
function mentionsInJson(text) {
  let entries;
  try {
    entries = JSON.parse(text);
  } catch {
    return [];
  }
  return entries.filter(isRecord).flatMap(({ cluster, apiVersion, kind, namespace, name }) => {
    if (typeof apiVersion !== "string" || typeof kind !== "string" || typeof name !== "string") return [];
    if (cluster !== void 0 && !(typeof cluster === "string" && CLUSTER_ID.test(cluster))) return [];
    return [
      {
        cluster,
        kind: groupKind({ apiVersion, kind }),
        namespace: typeof namespace === "string" ? namespace : void 0,
        name
      }
    ];
  });
}

// lib/forwarder/kind-watch.ts
var KindWatch = class {
  subscriptions;
  state = "starting";
  events = 0;
  lists = 0;
  failures = 0;
  #options;
  /**
   * All that is kept of an object: its fingerprint, then a line for each subscription with its owners' ids,
   * since a deleted object cannot be asked for them.
   */
  #records = /* @__PURE__ */ new Map();
  #unseen;
  constructor(options, subscriptions) {
    this.#options = options;
    this.subscriptions = subscriptions;
  }
  get size() {
    return this.#records.size;
  }
  seen({ metadata }) {
    const name = `${metadata.namespace ?? ""}/${metadata.name}`;
    const before = this.#records.get(name);
    const after = this.#recordOf(metadata);
    this.#unseen?.delete(name);
    if (after === before) return;
    this.#records.set(name, after);
    const changes = changesBetween(before, after);
    this.#route(name, changes.length > 0 ? changes : ["identity"], [before, after]);
  }
  deleted({ metadata }) {
    this.#forget(`${metadata.namespace ?? ""}/${metadata.name}`, this.#recordOf(metadata));
  }
  listStarted() {
    this.#unseen = new Set(this.#records.keys());
  }
  listEnded(served) {
    for (const name of this.#unseen ?? []) this.#forget(name);
    this.#unseen = void 0;
    this.lists++;
    this.#enter(served ? "watching" : "no-crd");
    if (served) this.#options.onListed(this);
  }
  alive() {
    this.#enter("watching");
  }
  failed(error) {
    this.failures++;
    this.#enter("failing", messageOf(error));
  }
  /** The names held now, for a resync that takes its time. */
  names() {
    return [...this.#records.keys()];
  }
  /** Sends an object's keys again, whatever the predicates say. */
  resend(name, wanted = () => true) {
    const record = this.#records.get(name);
    if (record === void 0) return;
    this.subscriptions.forEach((subscription, index) => {
      if (wanted(subscription)) this.#send(subscription, index, name, [record]);
    });
  }
  #forget(name, last) {
    const before = this.#records.get(name);
    this.#records.delete(name);
    this.#route(name, ["identity"], [before, last]);
  }
  #recordOf(metadata) {
    const { cluster } = this.#options;
    const lines = this.subscriptions.map(({ controller, route }) => {
      if (route.type !== "owns") return "";
      const kinds = controller.routes.filter(({ type }) => type === "for").map(({ kind }) => kind);
      return ownersOf(metadata, route.by, kinds).map((owner) => keyId({ cluster, ...owner })).join("	");
    });
    return [fingerprintOf(metadata), ...lines].join("\n");
  }
  #route(name, changes, records) {
    this.events++;
    this.subscriptions.forEach((subscription, index) => {
      const { controller, route } = subscription;
      const passed = passes(route.when, changes);
      if (route.when.includes("debug")) {
        const verdict = passed ? "passed" : "dropped";
        log("INFO", "event", {
          controller: controller.name,
          route: route.type,
          kind: route.kind.kind,
          name,
          changes,
          verdict
        });
      }
      if (passed) this.#send(subscription, index, name, records);
    });
  }
  #send({ controller, route }, index, name, records) {
    const { cluster, kind, send } = this.#options;
    if (route.type !== "owns") {
      const [namespace = "", objectName = ""] = name.split("/");
      const watched = route.type === "watches" || void 0;
      send(controller.name, keyId({ cluster, kind: groupKind(kind), namespace, name: objectName, watched }));
      return;
    }
    for (const record of records) {
      const line = record?.slice(FINGERPRINT_LENGTH + 1).split("\n")[index];
      for (const id of line ? line.split("	") : []) send(controller.name, id, true);
    }
  }
  #enter(state, error) {
    if (state === this.state) return;
    this.state = state;
    log(error ? "WARN" : "INFO", "watch changed state", {
      kind: groupKind(this.#options.kind),
      state,
      error
    });
  }
};

// lib/forwarder/outbox.ts
import { setTimeout as sleep3 } from "node:timers/promises";

// lib/forwarder/pacer.ts
var WINDOW_MS = 250;
var Pacer = class {
  #pass;
  #recent = /* @__PURE__ */ new Set();
  #held = /* @__PURE__ */ new Set();
  #timer;
  constructor(pass) {
    this.#pass = pass;
  }
  get size() {
    return this.#held.size;
  }
  add(id) {
    if (this.#recent.has(id)) {
      this.#held.add(id);
      return;
    }
    this.#recent.add(id);
    this.#timer ??= setTimeout(() => this.release(), WINDOW_MS).unref();
    this.#pass(id);
  }
  /** Passes on what is held, which begins the next window. */
  release() {
    const held = [...this.#held];
    clearTimeout(this.#timer);
    this.#timer = void 0;
    this.#recent.clear();
    this.#held.clear();
    for (const id of held) this.add(id);
  }
};

// lib/forwarder/outbox.ts
var QUIET_MERGE_MS = 1;
var BUSY_MERGE_MS = 50;
var BATCH_SIZE = 10;
var MAX_SENDERS = 8;
var MAX_RETRY_MS2 = 5e3;
var Outbox = class {
  sent = 0;
  failures = 0;
  #sendKeys;
  #pending = /* @__PURE__ */ new Set();
  #pacer = new Pacer((id) => this.add(id));
  #senders = /* @__PURE__ */ new Set();
  /** When each of the last batch's worth of keys was added. */
  #arrivals = [];
  #timer;
  #isOpen = false;
  constructor(sendKeys) {
    this.#sendKeys = sendKeys;
  }
  get size() {
    return this.#pending.size + this.#pacer.size;
  }
  add(id) {
    this.#pending.add(id);
    if (!this.#isOpen) return;
    const now = performance.now();
    const earlier = this.#arrivals.push(now) > BATCH_SIZE ? this.#arrivals.shift() : void 0;
    const isBusy = earlier !== void 0 && now - earlier < 2 * BUSY_MERGE_MS;
    this.#startSenders(BATCH_SIZE);
    this.#sendRestAfter(isBusy ? BUSY_MERGE_MS : QUIET_MERGE_MS);
  }
  /** For the owner of an object that changed: its repeats may wait a moment. */
  addOwner(id) {
    if (!this.#pending.has(id)) this.#pacer.add(id);
  }
  /** Until this is called, keys only gather. */
  open() {
    this.#isOpen = true;
    this.#startSenders();
  }
  /** Resolves when every key added so far has been accepted. */
  async flush() {
    this.#pacer.release();
    while (this.#pending.size > 0 || this.#senders.size > 0) {
      this.#startSenders();
      await Promise.all(this.#senders);
    }
  }
  #sendRestAfter(milliseconds) {
    if (this.#pending.size === 0) {
      clearTimeout(this.#timer);
      this.#timer = void 0;
      return;
    }
    this.#timer ??= setTimeout(() => {
      this.#timer = void 0;
      this.#startSenders();
    }, milliseconds);
  }
  #startSenders(smallestBatch = 1) {
    while (this.#pending.size >= smallestBatch && this.#senders.size < MAX_SENDERS) {
      const sender = this.#drain().finally(() => {
        this.#senders.delete(sender);
        this.#startSenders(this.#timer ? BATCH_SIZE : 1);
      });
      this.#senders.add(sender);
    }
  }
  async #drain() {
    let retryMs = 50;
    do {
      const batch = [...this.#pending.values().take(BATCH_SIZE)];
      for (const id of batch) this.#pending.delete(id);
      const refused = await this.#sendKeys(batch).catch((error) => {
        if (retryMs === 50)
          log("WARN", "cannot send to the queue; holding the keys", { error: messageOf(error) });
        return batch;
      });
      this.sent += batch.length - refused.length;
      if (refused.length === 0) return;
      this.failures += refused.length;
      retryMs = Math.min(retryMs * 2, MAX_RETRY_MS2);
      await sleep3(retryMs);
      for (const id of refused) this.#pending.add(id);
    } while (this.#pending.size > 0);
  }
};

// lib/forwarder/forwarder.ts
var MAX_START_HOLD_MS = 1e4;
var CATCH_UP_DELAY_MS = 250;
var Forwarder = class {
  watches = /* @__PURE__ */ new Map();
  outboxes = /* @__PURE__ */ new Map();
  #options;
  #stopping = new AbortController();
  #restarts = /* @__PURE__ */ new Map();
  #catchingUp = /* @__PURE__ */ new Set();
  #isSending = false;
  constructor(options) {
    this.#options = options;
    setMaxListeners(0, this.#stopping.signal);
    for (const { name, queueUrl } of options.config.controllers) {
      const sendKeys = async (ids) => {
        const events = ids.map((id) => ({ type: "event", ...parseKeyId(id) }));
        const refused = new Set(await options.send(queueUrl, events));
        return ids.filter((_id, index) => refused.has(events[index]));
      };
      this.outboxes.set(name, new Outbox(sendKeys));
    }
  }
  /** It is sending, and no watch is failing. A kind that has no CRD yet is no failure. */
  get isReady() {
    const isWell = ({ state }) => state !== "failing";
    return this.#isSending && !this.#stopping.signal.aborted && this.watches.values().every(isWell);
  }
  /** Resolves once keys are flowing. */
  async start() {
    const { config: config2, connection } = this.#options;
    const { signal } = this.#stopping;
    this.#subscribe(
      config2.controllers.flatMap((controller) => controller.routes.map((route) => ({ controller, route })))
    );
    const watchLists = followWatchLists(
      connection,
      config2.controllers,
      signal,
      (added) => this.#subscribe(added)
    );
    const holdUntil = Date.now() + MAX_START_HOLD_MS;
    const isStarting = () => !watchLists.hasListed || this.watches.values().some(({ state }) => state === "starting");
    while (isStarting() && Date.now() < holdUntil && !signal.aborted) await sleep4(10);
    this.#isSending = true;
    for (const outbox of this.outboxes.values()) outbox.open();
    Promise.all([this.#beat(signal), this.#resync(signal)]).catch((error) => {
      if (!signal.aborted) throw error;
    });
  }
  /** Stops watching and resolves when every key has been sent. */
  async stop() {
    this.#stopping.abort();
    await Promise.all(this.outboxes.values().map((outbox) => outbox.flush()));
  }
  #subscribe(subscriptions) {
    const { config: config2, connection, watchTimeoutSeconds: timeoutSeconds } = this.#options;
    const idOf = ({ route }) => [`${route.kind.apiVersion}/${route.kind.plural}`, route.labelSelector].filter(Boolean).join("?");
    for (const [id, added] of Map.groupBy(subscriptions, idOf)) {
      const { kind, labelSelector } = added[0].route;
      let watch = this.watches.get(id);
      if (watch) {
        watch.subscriptions.push(...added);
        this.#restarts.get(id)?.abort();
      } else {
        const send = (controller, key, isOwner) => {
          const outbox = this.outboxes.get(controller);
          if (isOwner) outbox?.addOwner(key);
          else outbox?.add(key);
        };
        watch = new KindWatch(
          { cluster: config2.cluster, kind, send, onListed: (listed) => this.#catchUp(listed) },
          added
        );
        this.watches.set(id, watch);
      }
      const restart = new AbortController();
      this.#restarts.set(id, restart);
      const signal = AbortSignal.any([this.#stopping.signal, restart.signal]);
      void listAndWatch(
        connection,
        kind,
        { signal, labelSelector, metadataOnly: true, timeoutSeconds },
        watch
      );
    }
  }
  /** An owned object that came and went before a list leaves no event, so its possible owners run once more. */
  #catchUp({ subscriptions }) {
    if (!this.#isSending) return;
    for (const { controller, route } of subscriptions) {
      if (route.type !== "owns" || this.#catchingUp.has(controller.name)) continue;
      this.#catchingUp.add(controller.name);
      const isOwnKey = (other) => other.controller === controller && other.route.type === "for";
      setTimeout(() => {
        this.#catchingUp.delete(controller.name);
        for (const watch of this.watches.values().filter((each) => each.subscriptions.some(isOwnKey))) {
          for (const name of watch.names()) watch.resend(name, isOwnKey);
        }
      }, CATCH_UP_DELAY_MS).unref();
    }
  }
  /** Each beat takes the next queue, so that one paused controller does not silence the cluster. */
  async #beat(signal) {
    const { config: config2, send, heartbeatSeconds = 60 } = this.#options;
    for (let beat = 0; ; beat++) {
      const controller = config2.controllers[beat % config2.controllers.length];
      if (controller && this.watches.values().some(({ state }) => state !== "failing")) {
        await send(controller.queueUrl, [{ type: "heartbeat", cluster: config2.cluster }]).catch(
          (error) => log("WARN", "cannot send a heartbeat", { error: messageOf(error) })
        );
      }
      await sleep4(heartbeatSeconds * 1e3, void 0, { signal });
    }
  }
  /** Sends every key once in each period, a slice at a time. */
  async #resync(signal) {
    const periodMs = (this.#options.resyncSeconds ?? 36e3) * 1e3;
    const slices = 100;
    for (; ; ) {
      const round = [...this.watches.values()].map((watch) => ({ watch, names: watch.names() }));
      for (let slice = slices - 1; slice >= 0; slice--) {
        await sleep4(periodMs / slices, void 0, { signal });
        for (const { watch, names } of round) {
          for (let index = slice; index < names.length; index += slices) watch.resend(names[index]);
        }
      }
    }
  }
};

// lib/forwarder/status-server.ts
import { createServer } from "node:http";
function createStatusServer(forwarder2) {
  return createServer((request2, response) => {
    const answer = (status, body) => {
      response.writeHead(status, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(body);
    };
    switch (request2.url) {
      case "/healthz":
        return answer(200, "ok\n");
      case "/readyz":
        return forwarder2.isReady ? answer(200, "ok\n") : answer(503, "starting, stopping, or a watch is failing\n");
      case "/metrics":
        return answer(200, prometheusText(forwarder2));
      default:
        return answer(404, "not found\n");
    }
  });
}
function prometheusText({ watches, outboxes }) {
  const family = (label, sources) => (name, help, read) => [
    `# HELP outboard_forwarder_${name} ${help}`,
    `# TYPE outboard_forwarder_${name} ${name.endsWith("_total") ? "counter" : "gauge"}`,
    ...[...sources].map(
      ([id, source]) => `outboard_forwarder_${name}{${label}=${JSON.stringify(id)}} ${read(source)}`
    )
  ];
  const perWatch = family("watch", watches);
  const perController = family("controller", outboxes);
  return [
    ...perWatch("watch_up", "Whether the watch is open.", ({ state }) => Number(state === "watching")),
    ...perWatch("objects", "Objects with a fingerprint.", ({ size }) => size),
    ...perWatch("events_total", "Changes seen.", ({ events }) => events),
    ...perWatch("lists_total", "Full lists.", ({ lists }) => lists),
    ...perWatch("watch_failures_total", "Failed lists and watches.", ({ failures }) => failures),
    ...perController("pending_keys", "Keys waiting to be sent.", ({ size }) => size),
    ...perController("sent_total", "Keys that SQS accepted.", ({ sent }) => sent),
    ...perController("send_failures_total", "Keys that had to be sent again.", ({ failures }) => failures),
    "# TYPE process_resident_memory_bytes gauge",
    `process_resident_memory_bytes ${process.memoryUsage.rss()}`,
    ""
  ].join("\n");
}

// lib/forwarder/main.ts
var FLUSH_LIMIT_MS = 2e4;
function numberFrom(variable) {
  const text = process.env[variable];
  if (text && !(Number(text) > 0)) throw new Error(`${variable} must be a positive number`);
  return text ? Number(text) : void 0;
}
var config = parseConfig(
  readFileSync2(process.env.OUTBOARD_FORWARDER_CONFIG ?? "/outboard/config.json", "utf8")
);
var sqs = new SQSClient(AWS_CLIENT_OPTIONS);
var forwarder = new Forwarder({
  config,
  connection: new Connection(inClusterAccess()),
  send: (queueUrl, messages) => sendBatch(sqs, queueUrl, messages, config),
  resyncSeconds: numberFrom("OUTBOARD_RESYNC_SECONDS"),
  heartbeatSeconds: numberFrom("OUTBOARD_HEARTBEAT_SECONDS"),
  watchTimeoutSeconds: numberFrom("OUTBOARD_WATCH_TIMEOUT_SECONDS")
});
createStatusServer(forwarder).listen(
  numberFrom("OUTBOARD_STATUS_PORT") ?? 8080,
  process.env.OUTBOARD_STATUS_HOST ?? "127.0.0.1"
);
for (const signal of ["SIGTERM", "SIGINT"]) {
  process.once(signal, async () => {
    log("INFO", "stopping", { signal });
    setTimeout(() => {
      log("ERROR", "stopped with keys unsent");
      process.exit(1);
    }, FLUSH_LIMIT_MS);
    await forwarder.stop();
    log("INFO", "stopped with every key sent");
    process.exit(0);
  });
}
void forwarder.start().then(() => log("INFO", "forwarding", { cluster: config.cluster }));
