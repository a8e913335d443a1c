// The cookie holds the token from here on, so it need not stay in the address bar.
if (new URLSearchParams(location.search).has("token")) {
  const address = new URL(location);
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

// Sends the file of an <input> to the server, and tells `emit` how it went.
async function upload(input, mostBytes, numbered, emit) {
  const [file] = input.files;
  if (!file) return;
  if (file.size > mostBytes) return emit({ trouble: "large" });
  emit({ started: true });
  try {
    const query = new URLSearchParams({ name: file.name, numbered });
    const answer = await fetch(`/upload?${query}`, { method: "PUT", body: file });
    emit(await answer.json());
  } catch {
    emit({ trouble: "failed" });
  }
  input.value = "";
}
