// Package config embeds the manifests that install Troth. The folder default is
// their kustomization; crd and rbac/role.yaml are generated.
package config

import "embed"

// Manifests holds this folder's subfolders.
//
//go:embed */*.yaml
var Manifests embed.FS
