// Calls to the server. Addresses are relative, so that a proxy may serve the page under any path.

const TIMEOUT_MILLISECONDS = 20_000;
const PATIENCE_MILLISECONDS = 180_000;

let campaignId = "";

/**
 * Names the campaign in every later call. Another one that has taken this address refuses them, and changes nothing.
 * @param {string} id
 */
export const speakFor = (id) => (campaignId = id);

export class ApiError extends Error {
  /**
   * @param {string} code that of the server's `Problem`, or "offline"
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @type {(error: unknown, ...codes: string[]) => boolean} */
export const failedAs = (error, ...codes) => error instanceof ApiError && codes.includes(error.code);

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * @param {string} method
 * @param {string} path under api/
 * @param {object} [body] a file is sent as it is, and all else as JSON
 * @returns {Promise<ArrayBuffer>}
 */
async function request(method, path, body, timeout = TIMEOUT_MILLISECONDS) {
  const type = body instanceof Blob ? "application/octet-stream" : "application/json";
  const headers = { ...(body && { "Content-Type": type }), ...(path !== "state" && { "BAOD-Campaign": campaignId }) };
  const content = { headers, body: body instanceof Blob ? body : JSON.stringify(body) };
  let response, reply;
  try {
    response = await fetch(`api/${path}`, { method, signal: AbortSignal.timeout(timeout), ...content });
    reply = await response.arrayBuffer();
  } catch {
    throw new ApiError("offline", "BAOD does not answer. It may have been stopped, or the network is down.");
  }
  if (response.ok) return reply;
  // A proxy's own error page is no JSON.
  const problem = await new Response(reply).json().catch(() => ({}));
  throw new ApiError(
    problem.code ?? "offline",
    problem.message ?? `The server answered with error ${response.status}.`,
  );
}

/** @type {(method: string, path: string, body?: object, timeout?: number) => Promise<any>} */
export async function call(method, path, body, timeout) {
  const text = new TextDecoder().decode(await request(method, path, body, timeout));
  return text ? JSON.parse(text) : null;
}

/** @type {(path: string, timeout: number) => Promise<Blob>} */
export const fetchFile = async (path, timeout) =>
  new Blob([await request("GET", path, undefined, timeout)], { type: "application/octet-stream" });

/**
 * For what needs a model, which may still be loading.
 * @type {(method: string, path: string, body?: object) => Promise<any>}
 */
export async function callPatiently(method, path, body) {
  const end = Date.now() + PATIENCE_MILLISECONDS;
  for (;;) {
    try {
      return await call(method, path, body, PATIENCE_MILLISECONDS);
    } catch (error) {
      if (!failedAs(error, "busy") || Date.now() > end) throw error;
      await pause(500);
    }
  }
}
