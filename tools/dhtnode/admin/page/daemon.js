// Asking the daemon.

/**
 * Gives the daemon's JSON, or throws an error in our own words, since each browser has its own for
 * the same failure. If the daemon refuses, the error's `answer` has all that it said. Paths are
 * relative, so that a proxy may serve the page under a folder.
 */
async function ask(path, { seconds = 5, ...options } = {}) {
  const signal = AbortSignal.timeout(seconds * 1000);
  let response, text;
  try {
    response = await fetch(path, { signal, ...options });
    text = await response.text();
  } catch {
    throw new Error(signal.aborted ? `the daemon has not answered in ${seconds} s` : "the daemon cannot be reached");
  }
  const answer = parsedOrNull(text);
  if (response.ok && answer) return answer;
  if (answer?.error?.message) throw Object.assign(new Error(answer.error.message), { answer });
  throw new Error(`something other than the daemon has answered, with HTTP status ${response.status}`);
}

function parsedOrNull(json) {
  try {
    return JSON.parse(json);
  } catch {
    return null;
  }
}

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
