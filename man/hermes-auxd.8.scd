hermes-auxd(8) "Hermes"

# NAME

hermes-auxd - hold shares of private keys, and sign with them

# SYNOPSIS

*hermes-auxd* *--identity* _FILE_ *--state-dir* _DIR_ [_OPTION_...]

# DESCRIPTION

Runs one Hermes node in the foreground and logs to standard error. SIGTERM stops
it, and SIGHUP reopens the audit log. It tells systemd when it is ready.

# OPTIONS

*--identity* _FILE_
	The node's role file. The default is $HERMES_IDENTITY.

*--state-dir* _DIR_
	Where it keeps its shares. Leave it out of backups and snapshots.

*--state-key* _FILE_
	Encrypt shares and link keys on disk, under a key derived from _FILE_. The
	default is $HERMES_STATE_KEY_FILE. It must hold 24 to 4096 random bytes, not
	counting white space at its end, and should not be on the same disk. A
	directory that is in clear is sealed at start-up. A node whose directory is
	sealed does not start without the right key.

*--old-state-key* _FILE_
	Change from this key to that of *--state-key*.

*--unseal*
	Decrypt the directory with *--state-key*, and keep it in clear.

*--listen* _HOST:PORT_
	Listen here and not on the roster's address, as behind NAT.

*--threads* _N_
	Threads for signing. The default is one for each processor, or fewer if
	locked memory is short.

*--stock-seconds* _N_
	For an EC key with no spare node, keep enough presignatures to sign for _N_
	seconds at the recent demand with one node down. From 0, which keeps no
	reserve, to 600. The default is 80. Give every node the same value.

*--stock-max* _N_
	The most presignatures that this node prepares for that purpose, over all
	keys. From 0 to 100000. The default is 8192.

*--metrics* _HOST:PORT_
	Serve Prometheus metrics at /metrics, without authentication. /healthz
	answers 200 while the process serves. /readyz answers 200 if the node can
	answer clients, and 503 while it starts or once it has left the roster.

*--audit-log* _FILE_
	Append a JSON line for each change, refusal and use. If a peer is refused
	very often, the log gives a count in place of most of the lines. The log
	leaves a quarter of its filesystem free, or 256 MiB if that is less, so that
	shares can still be written.

*--help*, *--version*
	Print the usage or the version, and exit.

# FILES

The Debian package's *hermes-auxd.service* uses these. Removing or purging the
package leaves them.

_/etc/hermes/node.pem_
	The role file, owned by the user \_hermes.

_/etc/hermes/auxd.env_
	Optional. Sets OPTIONS to further flags.

_/etc/systemd/system/hermes-auxd.service.d/state-key.conf_
	Optional. To take the state key from *systemd-creds*(1), its Service section
	sets LoadCredentialEncrypted=state-key:_FILE_ and
	Environment=HERMES_STATE_KEY_FILE=%d/state-key.

_/var/lib/hermes_
	The shares.

_/var/log/hermes/audit.log_
	The audit log. It is rotated daily, and by *hermes-audit-rotate.timer* when
	it passes 100 MiB.

# EXIT STATUS

0 after SIGTERM, 1 on failure, 64 for wrong usage.

# SEE ALSO

*hermes-dealer*(1), *hermes-provider*(7)
