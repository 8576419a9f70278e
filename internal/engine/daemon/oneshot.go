package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pelletier/go-toml/v2"

	"github.com/unjam-dev/unjam/internal/engine"
	"github.com/unjam-dev/unjam/internal/engine/lake"
	"github.com/unjam-dev/unjam/internal/engine/policy"
	"github.com/unjam-dev/unjam/internal/exit"
	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/owner"
	"github.com/unjam-dev/unjam/internal/sys/runas"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

// Inspect puts one question to an engine that holds no lock and cannot write the catalog.
// No policy applies: the answer holds nothing that this user could not read in the files.
func Inspect[Answer any](ctx context.Context, root string, question func(*engine.Engine, policy.Actor) (Answer, error)) (answer Answer, err error) {
	settings, err := owner.LoadSettings(root)
	if err != nil {
		return answer, err
	}
	if err := actAsOwnerOf(root); err != nil {
		return answer, err
	}
	tables, _, err := lake.Open(ctx, settings.Catalog, lake.ReadOnly)
	if err != nil {
		return answer, exit.With(exit.Usage, err)
	}
	defer tables.Close()
	reader := engine.New(ledger.NewDisk(root), "", engine.Setup{Settings: settings, Lake: tables}, slog.New(slog.DiscardHandler))
	answer, err = question(reader, policy.Actor{Name: runas.NameOf(os.Geteuid()), Steward: true})
	if refusal, ok := errors.AsType[*owner.RefusalError](err); ok {
		err = refusal.Exit()
	}
	return answer, err
}

// Init makes a root for an existing catalog. Done again with the same catalog, it changes nothing.
func Init(ctx context.Context, root string, catalog owner.Catalog) error {
	database, err := catalog.SQLitePath()
	if err != nil {
		return err
	}
	if _, err := os.Stat(database); err != nil {
		return exit.Errorf(exit.Usage, "%w; init takes a catalog that exists, and an absolute path has four slashes, as in sqlite:////srv/lake/catalog.db", err)
	}
	made, err := makeRootDir(root, database)
	if err == nil {
		err = writeRoot(ctx, root, catalog)
	}
	if err != nil && made {
		_ = os.Remove(root)
	}
	return err
}

// makeRootDir ensures that the root exists, and leaves this process acting as its owner.
// A run writes into the tables as that user, so under sudo it must not be root unless the catalog is root's.
func makeRootDir(root, database string) (made bool, err error) {
	above := root
	for !safefile.Exists(above) {
		above = filepath.Dir(above)
	}
	if err := actAsOwnerOf(above); err != nil {
		return false, err
	}
	info, err := os.Stat(database)
	if err != nil {
		return false, err
	}
	uid := owner.UIDOf(info)
	handOver := os.Geteuid() == 0 && uid != 0
	if above == root && handOver {
		return false, fmt.Errorf("%s belongs to root and the catalog to %s, so runs would leave root's files in its tables; chown the directory, or name one that does not exist yet",
			root, runas.NameOf(uid))
	}
	if above == root {
		return false, mustOwn(root)
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return false, err
	}
	if handOver {
		err = errors.Join(os.Lchown(root, uid, int(info.Sys().(*syscall.Stat_t).Gid)), actAsOwnerOf(root))
	}
	return true, err
}

func writeRoot(ctx context.Context, root string, catalog owner.Catalog) error {
	opened, name, err := lake.Open(ctx, catalog, lake.ReadOnly)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	defer opened.Close()
	catalog.Name = name
	path, cluster := filepath.Join(root, owner.SettingsFile), filepath.Join(root, ledger.ClusterDir)
	if safefile.Exists(path) {
		existing, err := owner.LoadSettings(root)
		if err != nil {
			return err
		}
		if existing.Catalog != catalog {
			return fmt.Errorf("%s is already a root, for catalog %q at %s; to change that, edit %s", root, existing.Catalog.Name, existing.Catalog.URI, path)
		}
	} else {
		if safefile.Exists(cluster) {
			return owner.CheckRoot(root)
		}
		settings, err := toml.Marshal(owner.Settings{Version: owner.SettingsVersion, Catalog: catalog})
		if err != nil {
			return err
		}
		if err := safefile.Write(path, settings, safefile.PermIn(root)&0o644); err != nil {
			return err
		}
	}
	if err := safefile.MkdirLike(cluster); err != nil {
		return err
	}
	return ledger.Init(ctx, ledger.NewDisk(root))
}
