// Notices that GPU work is outstanding and none of it completes.
#pragma once
#include "cupti_library.h"

void hang_begin_watching(void);
void hang_track_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const CUpti_CallbackData *call);
// Gives a call's record back the time that hang_track_call() spent waiting on its behalf.
void hang_restore_start(CUpti_ActivityAPI *record);
// Called after each regular flush. Returns true when it has just found and recorded a hang.
bool hang_check(int64_t timeout_ns);
// Records the calls that have not returned. One that returns after all is withdrawn.
void hang_note_blocked_calls(void);
void hang_after_fork(void);
