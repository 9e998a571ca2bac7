// Other ports of localhost get the console's cookies, but not its storage. So there, a cookie counts only with this secret.

/** @returns {Record<string, string>} */
export function originHeaders() {
  if (location.hostname !== "localhost") return {};
  const secret = localStorage.getItem("postern-secret") ?? crypto.randomUUID();
  localStorage.setItem("postern-secret", secret);
  return { "Postern-Browser": secret };
}

/**
 * Gets the page at this address. Unlike a parser that takes a string, this stays within the policy of trusted types.
 * @returns {Promise<XMLHttpRequest>}
 */
export function fetchPage() {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("GET", location.href);
    for (const [name, value] of Object.entries(originHeaders())) request.setRequestHeader(name, value);
    request.responseType = "document";
    request.onload = () => resolve(request);
    request.onerror = reject;
    request.send();
  });
}
