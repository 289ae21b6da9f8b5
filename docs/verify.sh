#!/bin/sh
# Usage: sh verify.sh [FOLDER [BRANCH]]
# Checks signatures, signers, links and evidence hashes with ssh-keygen, sha256sum and jq, and no code of the ledger's.
# It reads no history, recomputes no outcome and applies no key's removal: `ledger verify` does those.
# If FOLDER holds no ledger, git and tar unpack the ledger's own branch, which is `ledger` unless you name another.
# Exit status: 0 intact, 1 failed, 3 incomplete.
set -u
export LC_ALL=C
cd -- "${1:-.}" || exit 2
for tool in ssh-keygen sha256sum jq; do command -v "$tool" >/dev/null || { echo "needs $tool" >&2; exit 2; }; done

if [ $# -lt 2 ] && [ -L priors ] && [ -L receipts ]; then
  # The ledger's own links lead to its work tree, which also holds what is not committed yet. Follow no others.
  tree=$(git rev-parse --git-common-dir 2>/dev/null)/evidence-ledger/branch
  [ "$(cd -P receipts 2>/dev/null && pwd)" != "$(cd -P "$tree" 2>/dev/null && pwd)/receipts" ] || cd -P "$tree" || exit 2
elif [ $# -gt 1 ] || [ ! -e receipts/keys ]; then
  for ref in "refs/heads/${2:-ledger}" "refs/remotes/origin/${2:-ledger}" ""; do
    [ -n "$ref" ] || { echo "failed: there is no ledger in this folder, or on that branch"; exit 1; }
    git rev-parse -q --verify "$ref" >/dev/null 2>&1 && break
  done
  tree=$(mktemp -d) || exit 2
  trap 'rm -rf "$tree"' EXIT
  git -C "./$(git rev-parse --show-cdup)" archive -o "$tree/tar" "$ref" && cd "$tree" && tar -xf tar || exit 2
fi

# One line of JSON for each file: its hash, and its content if it is a validly signed record or an opening.
# shellcheck disable=SC2094 # the record is only read
describe() {
  while read -r hash path; do
    case $hash$path in *[!A-Za-z0-9._/-]*) echo '{"path": "a file with an odd name", "hash": ""}'; continue ;; esac
    file="{path: \"$path\", hash: \"$hash\"}"
    case ${path##*/} in
      sealed.json) jq -cn "$file + {opened: input.record}" "$path" 2>/dev/null && continue ;;
      *.json)
        ssh-keygen -Y verify -f /dev/fd/3 -I signer -n evidence-ledger -s "$path.sig" <"$path" >/dev/null 2>&1 3<<EOF &&
signer $(jq -r .signer "$path" 2>/dev/null)
EOF
          jq -cn "$file + {record: input}" "$path" && continue ;;
    esac
    printf '{"path": "%s", "hash": "%s"}\n' "$path" "$hash"
  done
}

report=$({
  [ -z "$(find priors receipts ! -type f ! -type d)" ] || echo '{"path": "a link or a device", "hash": ""}'
  find priors receipts -type f \( -path 'receipts/*' -o -path 'priors/*/*/*/*' \) \
    ! -path receipts/README.md ! -path receipts/.gitattributes \
    ! -name .DS_Store ! -name Thumbs.db ! -name desktop.ini ! -name .directory ! -name '._*' \
    -exec sha256sum {} + | describe
} | jq -rs '
  def beside($name): (.path | sub("[^/]*$"; "")) + $name;
  def review: .path | test("/review\\.json(\\.sig)?$");   # anyone may add one, so a bad one is ignored
  def named: .parents[], .previous[]?, .predecessors[]?, .records[]?, .removed[]?.accepted[],
    .prior_sha256, .subject, .slot.study_sha256, (.trial | .subject, .retest, .challenge),
    (.challenge | .subject, .trial), (.cases[]?, .same_as, .split | .subject, .priors[]?) | values;
  INDEX(.path) as $file | map(select(.record)) as $signed | ($signed | INDEX(.hash)) as $record
  | ($signed | map(select(review | not))) as $own
  | ($own | map(select(.record.type == "Genesis"))) as $first
  | ($own | map(select(.record.type | IN("Genesis", "KeyChange")).record | .root_keys[], .run_keys[])) as $keys
  | ($own | map(.record | select(.type == "Withdrawal") | {(.path): .file_sha256}) | add) as $withdrawn
  | [$own[] | . as $it | ($file[beside("sealed.json")].opened // .record) as $whole
      | (select(.record.sealed and $file[beside("sealed.json")]) | {path: beside("sealed.json"), hash: .record.sealed}),
        ($whole.evidence[] | .name as $name | {path: ($it | beside($name)), hash: .sha256}),
        ($whole.corpus_files[] | {path: "receipts/corpus/\(.[:2])/\(.)", hash: .})] as $bound
  | ($bound + ($own | map({path}, {path: "\(.path).sig"})) | INDEX(.path)) as $expected
  | (select($first | length != 1) | "failed: there is not exactly one first record"),
    (.[] | select((review or $expected[.path]) | not) | "failed: no valid signature covers \(.path)"),
    ($bound[] | select($file[.path].hash != .hash)
      | if $file[.path] == null and $withdrawn[.path] == .hash then "incomplete: withdrawn: \(.path | @json)"
        else "failed: altered or missing: \(.path | @json)" end),
    ($own[] | .path as $path | .hash as $hash | $file[beside("sealed.json")] as $opening | .record | .signer as $signer
      | (select(any($keys[]; . == $signer) | not) | "failed: signed by an unlisted key: \($path)"),
        (select(.type == "KeyChange" and (.previous == [] or any(if .successor then . else $record[.previous[]].record end;
          IN(select(.type | IN("Genesis", "KeyChange")).root_keys[]; $signer) | not)))
          | "failed: not signed by a root key: \($path)"),
        (select(.successor) | "incomplete: a successor, which only history can tell from a takeover: \($path)"),
        (select((.ledger // $hash) != $first[0].hash) | "failed: of another ledger: \($path)"),
        (select(any(named; $record[.] == null)) | "failed: a link dangles: \($path)"),
        (select(.format | IN(1, 2, 3) | not) | "incomplete: a later format: \($path)"),
        (select(.sealed and $opening == null) | "incomplete: sealed: \($path)")),
    (select(any($own[]; .record.type == "Receipt") | not) | "incomplete: there is no receipt"),
    "\($own | length) records, by the keys \($own | map(.record.signer) | unique | @json)"
' 2>/dev/null) || report="failed: a signed record is malformed"

printf '%s\n' "$report"
case $report in failed:* | *"
failed:"*) exit 1 ;; incomplete:*) exit 3 ;; esac
echo "intact: signatures, links and evidence hashes hold. History and outcomes were not checked."
