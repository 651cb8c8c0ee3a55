; Installs for the present user alone, so that it needs no administrator.
; scripts/package-windows defines VERSION, STAGE and INSTALLER.

Unicode true
Target amd64-unicode
Name "Calvaria ${VERSION}"
OutFile "${INSTALLER}"
Icon "${STAGE}/icon.ico"
RequestExecutionLevel user
ManifestDPIAware true
InstallDir "$LOCALAPPDATA\Programs\Calvaria"

!define CLASSES "Software\Classes"
!define CASE "${CLASSES}\Calvaria.Case"
!define LISTED "Software\Microsoft\Windows\CurrentVersion\Uninstall\Calvaria"
; Tells the Explorer that the types of file have changed.
!define REFRESH "System::Call shell32::SHChangeNotify(i0x08000000,i0,p0,p0)"

Page instfiles
UninstPage uninstConfirm
UninstPage instfiles

Section
  SetOutPath "$INSTDIR"
  File /r "${STAGE}/Calvaria/*"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  ; A shortcut starts in this folder, and with it the first file dialog.
  SetOutPath "$DOCUMENTS"
  CreateShortcut "$SMPROGRAMS\Calvaria.lnk" "$INSTDIR\calvaria.exe"

  WriteRegStr HKCU "${CLASSES}\.calvaria" "" "Calvaria.Case"
  WriteRegStr HKCU "${CASE}" "" "Calvaria case"
  WriteRegStr HKCU "${CASE}\DefaultIcon" "" "$INSTDIR\calvaria.exe,0"
  WriteRegStr HKCU "${CASE}\shell\open\command" "" '"$INSTDIR\calvaria.exe" "%1"'
  ${REFRESH}

  WriteRegStr HKCU "${LISTED}" "DisplayName" "Calvaria"
  WriteRegStr HKCU "${LISTED}" "DisplayVersion" "${VERSION}"
  WriteRegStr HKCU "${LISTED}" "DisplayIcon" "$INSTDIR\calvaria.exe,0"
  WriteRegStr HKCU "${LISTED}" "UninstallString" '"$INSTDIR\uninstall.exe"'
SectionEnd

; It removes only what was installed. Cases and autosaves stay.
Section "Uninstall"
  Delete "$INSTDIR\calvaria.exe"
  Delete "$INSTDIR\calvaria.com"
  Delete "$INSTDIR\README.md"
  Delete "$INSTDIR\LICENSE*"
  Delete "$INSTDIR\uninstall.exe"
  RMDir /r "$INSTDIR\docs"
  RMDir "$INSTDIR"
  Delete "$SMPROGRAMS\Calvaria.lnk"
  DeleteRegKey HKCU "${CLASSES}\.calvaria"
  DeleteRegKey HKCU "${CASE}"
  DeleteRegKey HKCU "${LISTED}"
  ${REFRESH}
SectionEnd
